"""Reading an ONNX graph as a network."""
