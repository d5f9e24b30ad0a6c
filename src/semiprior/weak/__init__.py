"""Weighing the hints against each other, the features and the labels, and pooling them."""
