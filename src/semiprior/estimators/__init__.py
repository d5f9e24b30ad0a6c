"""scikit-learn estimators, the encoding of their tables, and the model file."""
