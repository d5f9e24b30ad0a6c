"""Log-partitions, marginals, modes and samples over the valid labels, in PyTorch."""
