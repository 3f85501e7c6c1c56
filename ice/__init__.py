"""Polar sea-ice forecasts and Greenland melt projections.

The Python API is `ice.stages.seaice` and `ice.stages.melt`: one function for each command.
"""

__version__ = "0.2.0"
