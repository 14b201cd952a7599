"""Kernel compilation and the thread scheduler."""
