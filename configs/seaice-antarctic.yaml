# The recommended forecaster in the Antarctic, one to six months ahead. The design is the Arctic's.
# Put the southern NSIDC-0051 record and Index in these folders, or fill them from today's record:
#   ice fetch configs/seaice-antarctic.yaml
#   ice seaice run configs/seaice-antarctic.yaml
output: ../runs/seaice-antarctic
data:
  hemisphere: south
  concentration: ../data/antarctic/concentration
  extent_index: ../data/antarctic/index
split: {train: [1979, 2004], validation: [2005, 2012], test: [2013, 2016]}
leads: 6
