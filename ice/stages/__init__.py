"""One function for each command: read the inputs, call the science, write the outputs."""
