# Greenland's contribution to sea level over the IPCC Atlas's CMIP6 runs, by the emulator that comes with ice.
output: ../runs/melt-greenland
emulator: greenland
ensemble:
  fields: ../data/atlas_cmip6_summer.nc
  warming_table: ../data/atlas_cmip6_global_tas.csv
