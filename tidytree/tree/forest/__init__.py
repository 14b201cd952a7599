"""`Forest`, and the builder that grows the same random forests as R's ranger."""
