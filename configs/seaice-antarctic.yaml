# The recommended forecaster on the southern NSIDC-0051 record, one to six months ahead. The design is the Arctic's.
# For today's data, name two empty folders instead, and run `ice fetch configs/seaice-antarctic.yaml` first.
output: ../runs/seaice-antarctic
data:
  hemisphere: south
  concentration: ../data/antarctic/nsidc0051
  extent_index: ../data/antarctic/index
split: {train: [1979, 2004], validation: [2005, 2012], test: [2013, 2016]}
leads: 6
