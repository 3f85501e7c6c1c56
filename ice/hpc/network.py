"""The address at which other nodes reach this one, found without calling any other host."""

import ipaddress
import os
import socket
from typing import NamedTuple

import psutil

from ice.core.errors import InputError
from ice.core.runtime.machine import in_allocation
from ice.hpc import slurm

LOOPBACK = "127.0.0.1"


class Endpoint(NamedTuple):
    address: str
    interface: str


def endpoint_of(address: str) -> Endpoint | None:
    """The interface whose network holds `address`, if any does."""
    holding = [
        (own.address != address, name)
        for name, own in _addresses()
        if ipaddress.ip_address(address) in ipaddress.ip_network(f"{own.address}/{own.netmask}", strict=False)
    ]
    return Endpoint(address, min(holding)[1]) if holding else None


def own_endpoint(interface: str | None = None) -> Endpoint:
    """On `interface`, or the one in ICE_INTERFACE, or else at the address that Slurm knows this node by."""
    interface = interface or os.environ.get("ICE_INTERFACE")
    node = os.environ["SLURMD_NODENAME"] if in_allocation() else socket.gethostname()
    name = slurm.field("NodeAddr", "node", node) if in_allocation() else node
    offered = [Endpoint(own.address, card) for card, own in _addresses()]
    if interface:
        fitting = [one for one in offered if one.interface == interface]
        found = min(fitting, key=lambda one: one.address != name, default=None)
    else:
        try:
            found = endpoint_of(socket.gethostbyname(name))
        except socket.gaierror:
            found = None
    if found is None:
        choices = ", ".join(dict.fromkeys(one.interface for one in offered))
        fault = f"has no address on the interface {interface}" if interface else f"has no interface for {name}"
        raise InputError(node, fault, f"Set interface in the site's profile, or ICE_INTERFACE, to one of {choices}")
    return found


def _addresses() -> list[tuple[str, "psutil._ntuples.snicaddr"]]:
    cards = psutil.net_if_addrs().items()
    return [(name, own) for name, addresses in cards for own in addresses if own.family == socket.AF_INET]
