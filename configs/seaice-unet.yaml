# The recommended forecaster on the NSIDC-0051 record, one to six months ahead.
output: ../runs/seaice-unet
data:
  concentration: ../data/nsidc0051
  extent_index: ../data/index
split: {train: [1979, 2004], validation: [2005, 2012], test: [2013, 2016]}
leads: 6
