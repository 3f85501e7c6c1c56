"""The sea-ice networks, their losses and their examples. They need only PyTorch and NumPy."""
