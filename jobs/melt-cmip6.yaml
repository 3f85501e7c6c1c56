# Greenland melt over a CMIP6 replica. The sizes are starting points, not measured needs.
settings: ../configs/melt-cmip6.yaml
stages:
  inventory: {cpus: 32, memory: 64G, time: 1h}
  train: {cpus: 16, memory: 64G, time: 1h}
  project: {nodes: 2, cpus: 32, memory: 64G, time: 2h}
  report: {cpus: 2, memory: 8G, time: 15min}
