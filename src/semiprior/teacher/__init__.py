"""A language model as a labelling function: it answers for some rows, and never for `predict`."""
