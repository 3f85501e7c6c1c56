"""Sea-ice forecasts: the cube, the forecasters and their verification."""
