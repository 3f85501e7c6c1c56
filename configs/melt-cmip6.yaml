# The projection of Sellevold and Vizcaíno (2021): CESM2's melt, learned from five predictors, over all of CMIP6.
output: ../runs/melt-cmip6
training:
  fields: ../data/CESM2
  target: ../data/cesm2_melt.csv
ensemble:
  fields: ../data/CMIP6  # or the site's replica, or its intake-esm catalogue
  experiments: [ssp126, ssp245, ssp370, ssp585]
predictors: [tas, zg500, clt, radiation, prsn]
