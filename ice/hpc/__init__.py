"""The cluster forms of the worker group and the fan-out. Only this package imports Ray."""
