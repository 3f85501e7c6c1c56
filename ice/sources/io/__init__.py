"""NetCDF and CSV files as such, whatever they hold."""
