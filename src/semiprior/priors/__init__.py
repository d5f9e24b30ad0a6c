"""Priors p(θ) over predictions, and the posterior over valid labels."""
