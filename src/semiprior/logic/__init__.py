"""The rule language: parsing, grounding, evaluation, constraint solving and rule learning."""
