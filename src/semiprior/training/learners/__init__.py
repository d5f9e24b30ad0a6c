"""The models that turn features into logits. Each is a module that a file can hold."""
