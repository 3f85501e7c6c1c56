"""Settings files: reading, checking and writing them."""
