# Runoff from regional summer temperature: trained on MAR, projected over the IPCC Atlas's CMIP6 runs.
output: ../runs/melt-atlas
training:
  fields: [../data/atlas_cmip5_summer.nc, ../data/atlas_cmip6_summer.nc]
  target: ../data/mar_runoff.csv
ensemble:
  fields: ../data/atlas_cmip6_summer.nc
  warming_table: ../data/atlas_cmip6_global_tas.csv
predictors: [tas]
report:
  description: The target is the summer runoff of 194 tidewater basins in MAR 3.9. It is not the whole ice sheet's.
