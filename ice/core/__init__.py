"""What both jobs stand on: settings, errors, variables, months, grids and the store."""
