"""Climate models' output: CMIP and CESM files, catalogues and summer files."""
