"""Faster forms of the networks' layers, with the same results."""
