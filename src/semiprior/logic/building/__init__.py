"""Rules from Python objects, and the conjunction of two sets of rules. Both write rules text."""
