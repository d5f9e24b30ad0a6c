"""From a theory to a circuit, within a budget."""
