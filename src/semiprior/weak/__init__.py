"""Weak supervision: from rules of thumb (labelling functions), names and shares to soft labels."""
