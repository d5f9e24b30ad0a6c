"""Evidence on the labels: labels, soft labels, proportions and weak supervision."""
