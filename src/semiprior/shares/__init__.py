"""Quantification: each value's share of a table, with a confidence interval."""
