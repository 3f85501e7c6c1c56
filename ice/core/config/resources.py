"""What one Slurm job asks for."""

import re
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from ice.core.config.settings import Section

_UNIT_SECONDS = {"d": 86_400, "h": 3600, "m": 60}


def seconds_of(time: str) -> int:
    """Slurm's forms, or a number with a unit. Slurm would read 12:00 as twelve minutes, so that form is refused."""
    if spoken := re.fullmatch(r"(\d+(?:\.\d+)?) *(d(?:ays?)?|h(?:ours?|rs?)?|m(?:in(?:ute)?s?)?)?", time):
        return round(float(spoken[1]) * _UNIT_SECONDS[(spoken[2] or "m")[0]])
    if clock := re.fullmatch(r"(\d+)-(\d+)(?::(\d\d?))?(?::(\d\d?))?|(\d+):(\d\d?):(\d\d?)", time):
        days, hours, minutes, seconds = (
            int(part or 0) for part in (clock.groups()[:4] if clock[1] else (0, *clock.groups()[4:]))
        )
        return ((days * 24 + hours) * 60 + minutes) * 60 + seconds
    if re.fullmatch(r"\d+:\d\d", time):
        raise ValueError(f"'{time}' could be hours or minutes: write {time}:00 or 00:{time}")
    raise ValueError(f"write the time as 12:00:00, 2-00:00:00 or 90min, not '{time}'")


def _clock(value: Any) -> str:
    minutes, seconds = divmod(seconds_of(str(value).strip().lower()), 60)
    if not minutes:
        raise ValueError("give at least a minute")
    return f"{minutes // 60:02d}:{minutes % 60:02d}:{seconds:02d}"


def _size(value: Any) -> str:
    if not (size := re.fullmatch(r"(\d+(?:\.\d+)?) *([mgt])(?:i?b)?", str(value).strip().lower())):
        raise ValueError(f"write the memory with its unit, as 32G or 500M, not '{value}'")
    megabytes = max(1, round(float(size[1]) * 1024 ** "mgt".index(size[2])))
    return f"{megabytes}M" if megabytes % 1024 else f"{megabytes // 1024}G"


class Resources(Section):
    cpus: int = Field(4, ge=1)
    """On each node."""
    memory: Annotated[str, BeforeValidator(_size)] | None = None
    """On each node, such as 32G. Default: the site's."""
    time: Annotated[str, BeforeValidator(_clock)] = "01:00:00"
    """The time limit, such as 12:00:00, 2-00:00:00 or 90min."""
