"""Code that several engines use."""
