"""What a model is: its metadata, its checkpoint, its network and its ONNX Runtime session."""
