"""Read, wrap and quantise a classifier's ONNX graph."""
