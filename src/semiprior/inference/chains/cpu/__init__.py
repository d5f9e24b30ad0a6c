"""The CPU kernel for chains: a row at a time, in float64, with a tag in each SIMD lane."""
