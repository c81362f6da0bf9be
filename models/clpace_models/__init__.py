"""The benchmark networks, each written once and emitted for TFLite, ONNX and PyTorch."""
