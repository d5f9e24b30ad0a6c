"""Columns, formulas and theories: what rules are, once they are read."""
