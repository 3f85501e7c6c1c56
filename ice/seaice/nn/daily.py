"""The network that corrects a monthly forecast, cell by cell, from the latest daily maps.

It has a few thousand weights, shared by all leads and days of the month, so three years of daily maps can train it.
Concentrations here are fractions.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from ice.seaice.nn.correction import EDGE, blank_head, errors

WIDTH = 48
LEADS = 3  # that it corrects; the days add nothing to later ones
MEMORY = 0.7  # months; the correction fades at this rate, where a few years would otherwise teach it their weather
LEAD_WEIGHTS = (1.0, 0.5, 0.2)


class Inputs(NamedTuple):
    """What the network is given. A period is the part of a target month that is still to come."""

    latest: Tensor  # the latest day
    last_3: Tensor  # the means of the latest days
    last_10: Tensor
    latest_near: Tensor  # smoothed over tens of kilometres
    latest_far: Tensor  # and over a hundred
    expected: Tensor  # on the latest day, by the monthly forecast
    surprise_near: Tensor  # the latest day less `expected`, smoothed
    surprise_far: Tensor
    change_near: Tensor  # the latest day less `last_10`, smoothed
    last_month: Tensor
    normal_now: Tensor  # the ten-year mean on the latest day
    water_near: Tensor  # the share of water around, which tells of a coast
    sine: Tensor  # of the time of year
    cosine: Tensor
    gone: Tensor  # the share of the running month that has gone by

    monthly: Tensor  # the monthly forecast of the target month
    logit: Tensor  # of its chance of ice
    period: Tensor  # the monthly forecast, interpolated to the middle of the period
    period_near: Tensor
    normal: Tensor  # the target month's ten-year mean
    frequency: Tensor  # of ice in those years
    months_ahead: Tensor  # to the middle of the period
    to_come: Tensor  # the period's share of the target month
    so_far: Tensor  # what the days that have gone by add to that month's mean


class DailyCorrection(nn.Module):
    """Forecasts a month's concentration and logit of ice. Untrained, it only joins the days so far to the forecast."""

    def __init__(self) -> None:
        super().__init__()
        channels = self.features(Inputs(*torch.ones(len(Inputs._fields), 1, 1, 1, 1))).shape[1]
        self.stem = nn.Conv2d(channels, WIDTH, 1)
        self.middle = nn.Conv2d(WIDTH, WIDTH, 1)
        self.head = blank_head(WIDTH, 6)

    def forward(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        """Turn `Inputs`, stacked as (batch, input, lead, cell), into two of (batch, lead, cell)."""
        given = Inputs(*inputs.float().split(1, 1))
        hidden = functional.silu(self.stem(self.features(given).contiguous(memory_format=torch.channels_last)))
        hidden = hidden + functional.silu(self.middle(hidden))
        outputs = self.head(hidden).contiguous() * torch.exp(-given.months_ahead / MEMORY)
        shift, keep_surprise, keep_latest, lean, forget, sharpen = outputs.split(1, 1)

        surprise = given.latest - given.expected
        period = given.period + 0.2 * shift + keep_surprise * surprise + keep_latest * (given.latest - given.period)
        forecast = given.so_far + given.to_come * period
        beyond_edge, before = (12 * (one.detach().clamp(0, 0.6) - EDGE) for one in (forecast, given.monthly))
        logit = given.logit * (1 - forget) + beyond_edge * (1 + 2 * sharpen) - before * (1 - forget) + 4 * lean
        return forecast[:, 0], logit[:, 0]

    @staticmethod
    def features(given: Inputs) -> Tensor:
        """Make the input channels, each of about unit size."""
        levels = given.latest, given.latest_near, given.latest_far, given.period, given.normal, given.frequency
        departures = [
            *(given.latest - other for other in (given.last_3, given.last_10, given.latest_near, given.last_month)),
            *(given.latest - other for other in (given.expected, given.normal_now)),
            *(given.period - other for other in (given.expected, given.period_near, given.normal)),
            given.normal - given.normal_now,
            given.surprise_near,
            given.surprise_far,
            given.change_near,
        ]
        channels = [
            *(2 * level - 1 for level in (*levels, given.water_near, given.gone)),
            *(5 * departure for departure in departures),
            given.logit / 5,
            (given.months_ahead + 0.1).log(),
            given.sine,
            given.cosine,
        ]
        return torch.cat(channels, 1)


class DailyLoss(nn.Module):
    """The `errors` of the corrected forecast, over the observed cells and the leads."""

    def __init__(self, network: DailyCorrection) -> None:
        super().__init__()
        self.network = network

    def forward(self, cases: Tensor) -> Tensor:
        """Give one loss for each example. Its last input is the target, with NaN where none is known."""
        forecast, logit = self.network(cases[:, :-1])
        by_lead = errors(forecast[..., None], logit[..., None], cases[:, -1, ..., None])
        return by_lead @ by_lead.new_tensor(LEAD_WEIGHTS[: by_lead.shape[1]])
