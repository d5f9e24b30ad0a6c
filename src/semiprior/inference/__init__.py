"""Sums, modes and samples over the valid labels, in PyTorch."""
