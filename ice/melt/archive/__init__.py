"""The runs of a CMIP archive: which are usable, their baselines, and the projection of one."""
