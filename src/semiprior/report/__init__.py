"""Scores and comparisons of fitted models."""
