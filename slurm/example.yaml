# A made-up cluster, to copy and change.
account: polar-42
partition: compute
gpu_partition: gpu
gpu_type: a100
modules: [gcc/12, cuda/12]  # the compiler lets PyTorch fuse kernels
scratch: /local/ice
interface: ib0
login: login.cluster.example
options: [--qos=normal]
