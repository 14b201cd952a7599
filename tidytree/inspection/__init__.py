"""Variable importance and decision regions of any object that predicts."""
