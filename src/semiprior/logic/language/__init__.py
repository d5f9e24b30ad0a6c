"""From the text of a rules file to a theory, and back."""
