"""Hindcasts, their scores, and calibration on out-of-sample errors."""
