"""Three evaluators of the log-partition behind one interface: a list, a circuit, and blocks."""
