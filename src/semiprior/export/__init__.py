"""A fitted classifier as one ONNX graph."""
