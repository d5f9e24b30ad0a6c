"""Exact answers by search, for rules of any size."""
