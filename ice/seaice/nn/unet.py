"""The recommended network: a small U-Net that corrects damped persistence, for all leads in one pass.

It has no weight tied to a place, so it trains on mirrored crops and cannot memorise the few hundred maps.
Concentrations here are fractions.
"""

import itertools
import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from ice.training.tuning import autocast

WINDOW = 12
WIDTHS = (32, 48, 64, 96)
STRIDE = 2 ** (len(WIDTHS) - 1)
ANOMALY_LAGS = (0, 1, 2, 5, 11)
PREDICTOR_MONTHS = 2
EDGE = 0.15

# The loss. Errors beyond HUBER count linearly, as a few storms would otherwise decide the fit.
HUBER, EDGE_WEIGHT, FIRST_LEAD_WEIGHT = 0.2, 0.05, 12.0


def _convolution(before: int, after: int, kernel: int = 3, stride: int = 1) -> nn.Conv2d:
    return nn.Conv2d(before, after, kernel, stride, kernel // 2)


class UNet(nn.Module):
    """`damping(month, lead)` is that of damped persistence, by the target's calendar month."""

    damping: Tensor

    def __init__(self, damping: Tensor, predictors: int, dtype: torch.dtype) -> None:
        super().__init__()
        self.register_buffer("damping", damping, persistent=False)
        self.leads, self.dtype = damping.shape[1], dtype
        pairs = list(itertools.pairwise(WIDTHS))
        self.stem = _convolution(len(ANOMALY_LAGS) + 2 * self.leads + 7 + PREDICTOR_MONTHS * predictors, WIDTHS[0], 1)
        self.season = nn.Linear(4, sum(WIDTHS))
        self.down = nn.ModuleList(
            nn.Sequential(_convolution(a, b, stride=2), nn.SiLU(), _convolution(b, b), nn.SiLU()) for a, b in pairs
        )
        self.narrow = nn.ModuleList(_convolution(b, a, 1) for a, b in pairs)
        self.up = nn.ModuleList(_convolution(a, a) for a, _ in pairs)
        self.head = _convolution(WIDTHS[0], 4 * self.leads, 1)
        for weights in self.head.parameters():  # it starts as damped persistence
            nn.init.zeros_(weights)
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def forward(
        self, siconc: Tensor, normals: Tensor, frequency: Tensor, predictors: Tensor, ocean: Tensor, calendar: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Concentration and the logit of ice, each as (batch, lead, y, x).

        Along their second axis, `siconc` has the window, `normals` the ten-year means of the window and of
        the targets, `frequency` how often the targets had ice in those years, and `predictors` their latest
        months. `calendar` is the start's month, 0 to 11.
        """
        siconc, normals = siconc.float(), normals.float()
        anomalies, ahead = siconc - normals[:, :WINDOW], normals[:, WINDOW:]
        anomaly, latest = anomalies[:, -1:], siconc[:, -1:]
        angle = calendar[:, None] * (math.pi / 6)
        season = torch.cat([angle.sin(), angle.cos(), (2 * angle).sin(), (2 * angle).cos()], 1)
        inputs = [
            2 * siconc[:, -2:] - 1,
            2 * normals[:, WINDOW - 1 :] - 1,
            *(5 * anomalies[:, -1 - lag, None] for lag in ANOMALY_LAGS),
            10 * anomalies.mean(1, keepdim=True),
            season[:, :2, None, None].expand(-1, -1, *latest.shape[2:]),
            frequency,
            ocean,
            predictors,
        ]
        shift, keep_anomaly, keep_latest, logit = self._core(
            torch.cat([part.to(self.dtype) for part in inputs], 1), season
        )

        leads = torch.arange(self.leads, device=calendar.device)
        damping = self.damping[(calendar[:, None] + leads + 1) % 12, leads][..., None, None]
        damped = (ahead + damping * anomaly).clamp(0, 1)
        forecast = damped + 0.2 * shift + keep_anomaly * anomaly + keep_latest * (latest - ahead)
        return forecast, 4 * logit + 12 * (forecast.detach().clamp(0, 0.6) - 0.25)

    def _core(self, inputs: Tensor, season: Tensor) -> tuple[Tensor, ...]:
        rows, columns = inputs.shape[2:]
        inputs = functional.pad(inputs, (0, -columns % STRIDE, 0, -rows % STRIDE))
        with autocast(inputs):
            gains = (1 + self.season(season))[..., None, None].split(WIDTHS, 1)
            hidden = functional.silu(self.stem(inputs.contiguous(memory_format=torch.channels_last))) * gains[0]
            skips = []
            for down, gain in zip(self.down, gains[1:], strict=True):
                skips.append(hidden)
                hidden = down(hidden) * gain
            for narrow, up, skip in reversed(list(zip(self.narrow, self.up, skips, strict=True))):
                hidden = skip + functional.interpolate(narrow(hidden), scale_factor=2.0).to(skip.dtype)
                hidden = hidden + functional.silu(up(hidden))
            outputs = self.head(hidden)
        return outputs[..., :rows, :columns].contiguous().float().split(self.leads, 1)


class UNetLoss(nn.Module):
    """The error of concentration plus the cross-entropy of ice, over the observed cells and the leads."""

    capturable = True

    def __init__(self, network: UNet) -> None:
        super().__init__()
        self.network = network

    def forward(self, *tensors: Tensor) -> Tensor:
        *inputs, targets = tensors
        forecast, logit = self.network(*inputs)
        known, targets = ~targets.isnan(), targets.float().nan_to_num()
        # The forecast will be clipped, so less than none is right where there is no ice.
        forecast = torch.where(targets == 0, forecast.relu(), forecast)
        loss = 2 * functional.huber_loss(forecast, targets, reduction="none", delta=HUBER)
        loss = loss + EDGE_WEIGHT * functional.binary_cross_entropy_with_logits(
            logit, (targets >= EDGE).float(), reduction="none"
        )
        by_lead = (loss * known).mean((2, 3))
        return (
            100
            * (by_lead.sum(1) + (FIRST_LEAD_WEIGHT - 1) * by_lead[:, 0])
            / (by_lead.shape[1] + FIRST_LEAD_WEIGHT - 1)
        )
