"""Priors p(θ) over predictions, and the linear-chain CRF."""
