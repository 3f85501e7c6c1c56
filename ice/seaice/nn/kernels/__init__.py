"""Faster forms of the networks' layers, with the same weights and, beyond rounding, the same results."""

from typing import TypeVar

from torch import nn

from ice.seaice.nn.convlstm import ConvLSTM
from ice.seaice.nn.kernels.convlstm import FusedConvLSTM
from ice.seaice.nn.kernels.paper import ChunkedPaperNetwork
from ice.seaice.nn.kernels.pooling import FastMonthsAsChannels, FastPooledConv2d
from ice.seaice.nn.paper import MonthsAsChannels, PaperNetwork, PooledConv2d

Network = TypeVar("Network", bound=nn.Module)

FASTER: dict[type[nn.Module], type[nn.Module]] = {
    ConvLSTM: FusedConvLSTM,
    MonthsAsChannels: FastMonthsAsChannels,
    PaperNetwork: ChunkedPaperNetwork,
    PooledConv2d: FastPooledConv2d,
}


def accelerated(network: Network) -> Network:
    """Give every layer of `network` that has a faster form that form, in place. Other layers are left alone."""
    for layer in network.modules():
        layer.__class__ = FASTER.get(type(layer), type(layer))
    return network
