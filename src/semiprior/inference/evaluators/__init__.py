"""Three ways to sum over the valid labels, behind one interface."""
