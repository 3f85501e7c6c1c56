# The five networks of Kim et al. (2021) and their baselines. The sizes are starting points, not measured needs.
settings: ../configs/seaice-paper.yaml
stages:
  prepare: {cpus: 16, memory: 16G, time: 1h}
  explore: {cpus: 2, memory: 8G, time: 30min}
  train: {nodes: 1, gpus: 4, cpus: 16, memory: 64G, time: 4h}  # the fits are spread over the GPUs
  evaluate: {cpus: 8, memory: 16G, time: 1h}
