"""Reports, explanations, checks and suggestions, for people to read."""
