output: out
workers: 1
data: {concentration: generated.nc}
forecasters: [unet, extent, damped_persistence]
