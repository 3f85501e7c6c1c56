"""What the default forecaster's monthly networks share: their inputs, their correction to damped persistence, the loss.

Concentrations here are fractions.
"""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from ice.training.tuning import autocast

WINDOW = 12
ANOMALY_LAGS = (0, 1, 2, 5, 11)
PREDICTOR_MONTHS = 2
EDGE = 0.15

HUBER = 0.2  # errors beyond this count linearly, as a few storms would otherwise decide the fit
EDGE_WEIGHT = 0.05  # of the cross-entropy of ice
FIRST_LEAD_WEIGHT = 6.0  # where each later lead has 1


class Correction(nn.Module):
    """Forecasts concentration and the logit of ice for all leads at once. Its hidden layers compute in `dtype`.

    `damping(month, lead)` is that of damped persistence, by the target's calendar month.
    """

    damping: Tensor

    def __init__(self, damping: Tensor, predictors: int, dtype: torch.dtype) -> None:
        super().__init__()
        self.register_buffer("damping", damping, persistent=False)
        self.leads, self.dtype = damping.shape[1], dtype
        self.planes = (WINDOW, WINDOW + self.leads, self.leads, 1 + PREDICTOR_MONTHS * predictors)
        self.channels = len(ANOMALY_LAGS) + 2 * self.leads + 7 + PREDICTOR_MONTHS * predictors

    def forward(self, maps: Tensor, calendar: Tensor) -> tuple[Tensor, Tensor]:
        """Forecast concentration and the logit of ice, each as (batch, lead, y, x).

        Along their second axis, `maps` has the window's concentration, the ten-year means of the window and of the
        targets, how often the targets had ice in those years, the ocean mask, and the predictors' latest months.
        `calendar` is the start's month, 0 to 11.
        """
        features = self.features(maps, calendar).to(self.dtype, memory_format=torch.channels_last)
        with autocast(features):
            outputs = self.layers(features, harmonics(calendar))
        return self.corrected(maps, calendar, outputs)

    def layers(self, features: Tensor, season: Tensor) -> Tensor:
        """Turn `channels` features into four outputs for each lead."""
        raise NotImplementedError

    def features(self, maps: Tensor, calendar: Tensor) -> Tensor:
        """Make the input channels, each of about unit size."""
        siconc, normals, frequency, others = maps.float().split(self.planes, 1)
        anomalies = siconc - normals[:, :WINDOW]
        channels = [
            2 * siconc[:, -2:] - 1,
            2 * normals[:, WINDOW - 1 :] - 1,
            *(5 * anomalies[:, -1 - lag, None] for lag in ANOMALY_LAGS),
            10 * anomalies.mean(1, keepdim=True),
            harmonics(calendar)[:, :2, None, None].expand(-1, -1, *maps.shape[2:]),
            frequency,
            others,
        ]
        return torch.cat(channels, 1)

    def corrected(self, maps: Tensor, calendar: Tensor, outputs: Tensor) -> tuple[Tensor, Tensor]:
        """Correct damped persistence by a shift, a share of the anomaly and a share of the latest map."""
        leads = torch.arange(self.leads, device=calendar.device)
        damping = self.damping[(calendar[:, None] + leads + 1) % 12, leads]
        siconc, normals, *_ = maps.split(self.planes, 1)
        latest, ahead = siconc[:, -1:].float(), normals[:, WINDOW:].float()
        anomaly = latest - normals[:, WINDOW - 1, None]
        damped = (ahead + damping[..., None, None] * anomaly).clamp(0, 1)
        shift, keep_anomaly, keep_latest, logit = outputs.contiguous().float().split(self.leads, 1)
        forecast = damped + 0.2 * shift + keep_anomaly * anomaly + keep_latest * (latest - ahead)
        return forecast, 4 * logit + 12 * (forecast.detach().clamp(0, 0.6) - 0.25)


def harmonics(calendar: Tensor) -> Tensor:
    """Give the sine and cosine of the annual and the half-yearly wave, as (batch, 4)."""
    angle = calendar[:, None] * (math.pi / 6)
    return torch.cat([angle.sin(), angle.cos(), (2 * angle).sin(), (2 * angle).cos()], 1)


def blank_head(width: int, outputs: int) -> nn.Conv2d:
    """Make a last layer of zeros, with which a network starts by correcting nothing."""
    head = nn.Conv2d(width, outputs, 1)
    for weights in head.parameters():
        nn.init.zeros_(weights)
    return head


def errors(forecast: Tensor, logit: Tensor, targets: Tensor) -> Tensor:
    """Add the error of concentration and the cross-entropy of ice, and average (example, lead, y, x) over the cells.

    A target of NaN counts as no error.
    """
    known, targets = ~targets.isnan(), targets.float().nan_to_num()
    # The forecast will be clipped, so less than none is right where there is no ice.
    forecast = torch.where(targets == 0, forecast.relu(), forecast)
    error = 2 * functional.huber_loss(forecast, targets, reduction="none", delta=HUBER)
    entropy = functional.binary_cross_entropy_with_logits(logit, (targets >= EDGE).float(), reduction="none")
    return 100 * ((error + EDGE_WEIGHT * entropy) * known).mean((2, 3))


class CorrectionLoss(nn.Module):
    """The `errors` of a network, over the observed cells and the leads."""

    capturable = True

    def __init__(self, network: Correction) -> None:
        super().__init__()
        self.network = network

    def forward(self, maps: Tensor, calendar: Tensor) -> Tensor:
        """Give one loss for each example. The last of its `maps` are the targets, with NaN where none is known."""
        leads = self.network.leads
        forecast, logit = self.network(maps[:, :-leads], calendar)
        by_lead = errors(forecast, logit, maps[:, -leads:])
        return (FIRST_LEAD_WEIGHT * by_lead[:, 0] + by_lead[:, 1:].sum(1)) / (FIRST_LEAD_WEIGHT + leads - 1)
