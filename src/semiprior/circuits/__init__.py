"""Sums over the valid labels: the compiler, the kernel and the evaluators."""
