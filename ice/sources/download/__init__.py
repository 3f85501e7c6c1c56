"""Downloads. Each takes only what is missing, and a file gets its name only once it has been read as data."""
