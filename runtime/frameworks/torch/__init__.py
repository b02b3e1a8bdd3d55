"""Control flow on PyTorch's tensors, under `torch.export.export`."""
