"""The CPU kernel for circuits: a row in each SIMD lane, forward and backward within the cache."""
