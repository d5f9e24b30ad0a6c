"""The rule language, its formulas, and the solver."""
