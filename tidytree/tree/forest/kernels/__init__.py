"""The kernels of the forest builder. `growth.py` is the entry point."""
