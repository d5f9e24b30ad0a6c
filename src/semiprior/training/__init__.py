"""Training a network on Eq. 7."""
