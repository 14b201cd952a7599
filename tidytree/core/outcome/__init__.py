"""The computation of a model's outcome from the user's column, and its inverse."""
