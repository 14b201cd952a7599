"""The functions that create model specifications. Their annotations validate the arguments."""
