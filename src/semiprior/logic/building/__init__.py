"""Rules from Python objects and from other rules. All of it writes rules text."""
