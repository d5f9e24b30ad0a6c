"""Ways to fit a model to a dataset."""
