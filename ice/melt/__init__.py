"""Greenland melt projections: the networks, their validation and the ensemble statistics."""
