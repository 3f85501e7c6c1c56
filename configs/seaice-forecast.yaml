# A forecast of the coming six months from today's data, with no account anywhere:
#   ice fetch configs/seaice-forecast.yaml
#   ice seaice run configs/seaice-forecast.yaml
output: ../runs/seaice-forecast
data:
  concentration: ../data/g02202
  extent_index: ../data/index
split: {train: [1979, 2013], validation: [2014, 2021], test: [2022, 2025]}
leads: 6
forecasters: [unet]
