"""Learning rules from labels."""
