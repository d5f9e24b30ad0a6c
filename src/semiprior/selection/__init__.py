"""Trying learners on folds, mixing them, and saying how good the result is."""
