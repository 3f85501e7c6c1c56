"""The recommended network: a small U-Net that corrects damped persistence, for all leads in one pass.

It has no weight tied to a place, so it trains on mirrored crops and cannot memorise the few hundred maps.
Concentrations here are fractions.
"""

import itertools
import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from ice.training.tuning import autocast

WINDOW = 12
WIDTHS = (16, 32, 32, 48)  # channels at each level, from the finest
ANOMALY_LAGS = (0, 1, 2, 5, 11)
PREDICTOR_MONTHS = 2
EDGE = 0.15

HUBER = 0.2  # errors beyond this count linearly, as a few storms would otherwise decide the fit
EDGE_WEIGHT = 0.05  # of the cross-entropy of ice
FIRST_LEAD_WEIGHT = 6.0  # where each later lead has 1


def _convolution(before: int, after: int, kernel: int = 3, stride: int = 1) -> nn.Conv2d:
    return nn.Conv2d(before, after, kernel, stride, kernel // 2)


class UNet(nn.Module):
    """Forecasts concentration and the logit of ice. Its convolutions compute in `dtype`.

    `damping(month, lead)` is that of damped persistence, by the target's calendar month.
    """

    damping: Tensor

    def __init__(self, damping: Tensor, predictors: int, dtype: torch.dtype, widths: Sequence[int] = WIDTHS) -> None:
        super().__init__()
        self.register_buffer("damping", damping, persistent=False)
        self.leads, self.dtype, self.widths = damping.shape[1], dtype, tuple(widths)
        self.planes = (WINDOW, WINDOW + self.leads, self.leads, 1 + PREDICTOR_MONTHS * predictors)
        pairs = list(itertools.pairwise(widths))
        self.stem = _convolution(len(ANOMALY_LAGS) + 2 * self.leads + 7 + PREDICTOR_MONTHS * predictors, widths[0], 1)
        self.season = nn.Linear(4, sum(widths))
        self.down = nn.ModuleList(
            nn.Sequential(_convolution(a, b, stride=2), nn.SiLU(), _convolution(b, b), nn.SiLU()) for a, b in pairs
        )
        self.narrow = nn.ModuleList(_convolution(b, a, 1) for a, b in pairs)
        self.up = nn.ModuleList(_convolution(a, a) for a, _ in pairs)
        self.head = _convolution(widths[0], 4 * self.leads, 1)
        for weights in self.head.parameters():  # it starts as damped persistence
            nn.init.zeros_(weights)
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def forward(self, maps: Tensor, calendar: Tensor) -> tuple[Tensor, Tensor]:
        """Forecast concentration and the logit of ice, each as (batch, lead, y, x).

        Along their second axis, `maps` has the window's concentration, the ten-year means of the window and of the
        targets, how often the targets had ice in those years, the ocean mask, and the predictors' latest months.
        `calendar` is the start's month, 0 to 11.
        """
        features, season = self.features(maps, calendar)
        return self.corrected(maps, calendar, self.convolved(features, season))

    def features(self, maps: Tensor, calendar: Tensor) -> tuple[Tensor, Tensor]:
        """Make the input channels, each of about unit size, and the two harmonics of the season."""
        angle = calendar[:, None] * (math.pi / 6)
        season = torch.cat([angle.sin(), angle.cos(), (2 * angle).sin(), (2 * angle).cos()], 1)
        siconc, normals, frequency, others = maps.float().split(self.planes, 1)
        anomalies = siconc - normals[:, :WINDOW]
        channels = [
            2 * siconc[:, -2:] - 1,
            2 * normals[:, WINDOW - 1 :] - 1,
            *(5 * anomalies[:, -1 - lag, None] for lag in ANOMALY_LAGS),
            10 * anomalies.mean(1, keepdim=True),
            season[:, :2, None, None].expand(-1, -1, *maps.shape[2:]),
            frequency,
            others,
        ]
        return torch.cat(channels, 1).to(self.dtype, memory_format=torch.channels_last), season

    def convolved(self, features: Tensor, season: Tensor) -> Tensor:
        """Take the features down the levels and up again. The season scales each level's channels."""
        rows, columns = features.shape[2:]
        stride = 2 ** len(self.down)
        with autocast(features):
            gains = (1 + self.season(season))[..., None, None].split(self.widths, 1)
            if rows % stride or columns % stride:
                features = functional.pad(features, (0, -columns % stride, 0, -rows % stride))
            hidden = functional.silu(self.stem(features)) * gains[0]
            skips = []
            for down, gain in zip(self.down, gains[1:], strict=True):
                skips.append(hidden)
                hidden = down(hidden) * gain
            for narrow, up, skip in reversed(list(zip(self.narrow, self.up, skips, strict=True))):
                hidden = skip + functional.interpolate(narrow(hidden), scale_factor=2.0).to(skip.dtype)
                hidden = hidden + functional.silu(up(hidden))
            return self.head(hidden)[..., :rows, :columns]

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


class UNetLoss(nn.Module):
    """The error of concentration plus the cross-entropy of ice, over the observed cells and the leads."""

    capturable = True

    def __init__(self, network: UNet) -> None:
        super().__init__()
        self.network = network

    def forward(self, maps: Tensor, calendar: Tensor) -> Tensor:
        """Give one loss for each example. The last of its `maps` are the targets, with NaN where none is known."""
        inputs, targets = maps.tensor_split([-self.network.leads], 1)
        forecast, logit = self.network(inputs, calendar)
        return self.error(forecast, logit, targets)

    def error(self, forecast: Tensor, logit: Tensor, targets: Tensor) -> Tensor:
        """Score forecasts against their targets, all over (example, lead, y, x)."""
        known, targets = ~targets.isnan(), targets.float().nan_to_num()
        # The forecast will be clipped, so less than none is right where there is no ice.
        forecast = torch.where(targets == 0, forecast.relu(), forecast)
        error = 2 * functional.huber_loss(forecast, targets, reduction="none", delta=HUBER)
        entropy = functional.binary_cross_entropy_with_logits(logit, (targets >= EDGE).float(), reduction="none")
        by_lead = ((error + EDGE_WEIGHT * entropy) * known).mean((2, 3))
        weighted = FIRST_LEAD_WEIGHT * by_lead[:, 0] + by_lead[:, 1:].sum(1)
        return 100 * weighted / (FIRST_LEAD_WEIGHT + self.network.leads - 1)
