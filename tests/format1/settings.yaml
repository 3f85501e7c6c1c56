output: out
workers: 1
data: {concentration: generated.nc}
forecasters: [unet, multitask_convlstm, damped_persistence]
