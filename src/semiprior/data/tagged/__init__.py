"""Sentences, and a tag for each of their words: from cells to features."""
