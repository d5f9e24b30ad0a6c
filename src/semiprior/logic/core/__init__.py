"""The ground representation of rules: columns, formulas and theories."""
