"""Drift and novelty detection, against a summary that holds none of the training rows."""
