"""ice beside the fastest alternative, on the same machine, inputs and cores. All inputs are generated."""
