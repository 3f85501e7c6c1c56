# All of Kim et al. (2021) on the NSIDC-0051 record: five networks and two time-series models, beside the baselines.
output: ../runs/seaice-paper
data:
  concentration: ../data/nsidc0051
  extent_index: ../data/index
split: {train: [1979, 2008], validation: [2009, 2012], test: [2013, 2016]}
forecasters: [cnn, extent_loss_cnn, convlstm, multitask_cnn, multitask_convlstm, sarima, var, recent_mean, trend]
training: {epochs: 10}
