"""Sequences of tags, each of which depends on the one before."""
