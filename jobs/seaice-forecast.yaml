# A forecast for the Sea Ice Outlook. Run `ice fetch configs/seaice-forecast.yaml` first, on the login node.
settings: ../configs/seaice-forecast.yaml
stages:
  prepare: {cpus: 8, memory: 16G, time: 1h}
  train: {gpus: 1, cpus: 8, memory: 32G, time: 2h}
  evaluate: {cpus: 8, memory: 16G, time: 1h}
  forecast: {cpus: 2, memory: 8G, time: 15min}
