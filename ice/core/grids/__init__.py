"""The polar grid, latitude-longitude grids and regions, and interpolation between them."""
