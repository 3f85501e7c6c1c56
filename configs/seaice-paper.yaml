# The multi-task networks of Kim et al. (2021) on the NSIDC-0051 record, beside the baselines.
output: ../runs/seaice-paper
workers: 2
data:
  concentration: ../data/nsidc0051
  extent_index: ../data/index
split: {train: [1979, 2008], validation: [2009, 2012], test: [2013, 2016]}
training: {epochs: 10}
