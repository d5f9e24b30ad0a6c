"""Attributing a model's output to the columns of a row, and to the words of its texts."""
