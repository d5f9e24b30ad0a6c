"""The CPU kernel: a vector of rows walks the circuit together, in cache."""
