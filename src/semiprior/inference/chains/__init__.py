"""Inference in linear-chain conditional random fields (Lafferty et al., 2001)."""
