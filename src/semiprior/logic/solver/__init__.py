"""Constraint solving with CP-SAT, which needs no circuit and so takes rules of any size."""
