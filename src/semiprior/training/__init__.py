"""Eq. 7: the objective, the loop, and targets for unlabelled rows."""
