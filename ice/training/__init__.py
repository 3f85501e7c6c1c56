"""The one training loop. It needs only PyTorch and NumPy."""
