"""The modules that turn features into logits, and that a model file can hold."""
