"""Space-filling designs in the unit cube, as dials computes them."""
