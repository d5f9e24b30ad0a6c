"""Parsing and grounding the text of a rules file, and writing such text."""
