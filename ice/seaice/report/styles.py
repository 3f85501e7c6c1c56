"""Give each forecaster a look that depends on its name alone, so that it is the same in every figure and run."""

import hashlib
from typing import Any

from ice.report.figures import COLOURS

_BLUE, _ORANGE, _GREEN, _VERMILION, _PINK, _SKY, _GREY = COLOURS[:7]
# From Paul Tol's muted scheme, which is also made for colour-blind readers.
_OTHER_COLOURS = _INDIGO, _WINE, _OLIVE, _TEAL, _PURPLE, _FOREST = (
    "#332288",
    "#882255",
    "#999933",
    "#44AA99",
    "#AA4499",
    "#117733",
)
_MARKERS, _DASHES = "os^vDPX<>p", ("-", "--", "-.")

# No two have both colour and marker in common, so they also differ in print. Dashes mark forecasts of extent alone.
_BUILT_IN = {
    "unet": (_BLUE, "o", "-"),
    "damped_persistence": (_VERMILION, "s", "-"),
    "damped_persistence_daily": (_WINE, "D", "-"),
    "anomaly_persistence": (_ORANGE, "^", "-"),
    "recent_mean": (_GREEN, "v", "-"),
    "trend": (_PINK, "P", "-"),
    "climatology": (_GREY, "X", "-"),
    "persistence": ("#444444", "<", "-"),
    "cnn": (_OLIVE, "o", "-"),
    "extent_loss_cnn": (_FOREST, "s", "-"),
    "convlstm": (_TEAL, "^", "-"),
    "multitask_cnn": (_INDIGO, "D", "-"),
    "multitask_convlstm": (_PURPLE, "v", "-"),
    "extent": (_INDIGO, "p", "--"),
    "damped_anomaly": (_SKY, ">", "--"),
    "damped_anomaly_daily": (_TEAL, "<", "--"),
    "sarima": (_OLIVE, "X", "--"),
    "var": (_PURPLE, "P", "--"),
}


def line_style(name: str) -> dict[str, Any]:
    """Give the arguments of `plot` for a forecaster. Any name but a built-in one has open markers."""
    if name in _BUILT_IN:
        colour, marker, dashes = _BUILT_IN[name]
    else:
        digest = hashlib.blake2b(name.encode()).digest()
        choices = _OTHER_COLOURS, _MARKERS, _DASHES
        colour, marker, dashes = (among[byte % len(among)] for among, byte in zip(choices, digest, strict=False))
    face = colour if name in _BUILT_IN else "white"
    return {"color": colour, "marker": marker, "linestyle": dashes, "markerfacecolor": face, "markersize": 3.2}
