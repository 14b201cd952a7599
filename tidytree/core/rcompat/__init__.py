"""R's random number generator, collation and number formats."""
