"""Circuits on devices other than the CPU: a Triton kernel, and plain torch."""
