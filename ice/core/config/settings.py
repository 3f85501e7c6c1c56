"""Strict classes for settings, and the kinds of value that they share."""

import datetime
import difflib
import os
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, ClassVar, Self

import pydantic
from pydantic import AfterValidator, BeforeValidator, Field

from ice.core import months
from ice.core.config.yaml_files import apply_override, read_yaml
from ice.core.errors import InputError


def absolute_path(path: str | Path, typed: object) -> Path:
    """Resolve a path that is all or part of the value `typed`, from the folder of the file that holds that value."""
    return Path(os.path.realpath(getattr(typed, "folder", Path()) / Path(path).expanduser()))


def _absolute(value: Any) -> Any:
    if not isinstance(value, str | Path):
        return value
    if not str(value).strip():
        raise ValueError("the path is empty")
    return absolute_path(value, value)


def _listed(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


def _year_pair(value: Any) -> Any:
    years = re.split(r"\s*[-,\u2013]\s*", value.strip()) if isinstance(value, str) else _listed(value)
    if len(years) not in (1, 2):
        raise ValueError("give the first and last year, as [1979, 1998]")
    return years[0], years[-1]


def _in_order(years: tuple[int, int]) -> tuple[int, int]:
    if years[0] > years[1]:
        raise ValueError(f"the first year, {years[0]}, is after the last, {years[1]}")
    return years


def _last_day(value: Any) -> datetime.date:
    """Read a day in any spelling that has one meaning. A month stands for its last day."""
    text = str(value).strip()
    if found := re.fullmatch(r"([12]\d{3})[-/.]?(0[1-9]|1[0-2]|[1-9](?!\d))(?:[-/.]?(\d\d?))?", text):
        year, month = int(found[1]), int(found[2])
        return datetime.date(year, month, int(found[3])) if found[3] else months.last_day(months.number(year, month))
    readings = set()
    if re.fullmatch(r"(?!\d{4}).{1,20}\b[12]\d{3}", text):  # the year comes last
        from dateutil import parser  # it would slow the start of every command

        with suppress(ValueError, OverflowError):
            # A missing day becomes the month's last, and a missing month gives two readings.
            defaults = {False: datetime.datetime(2000, 1, 31), True: datetime.datetime(2000, 12, 31)}
            readings = {
                parser.parse(text, default=default, dayfirst=first).date() for first, default in defaults.items()
            }
    if len(readings) != 1:
        fault = "has two meanings" if readings else "is no date"
        raise ValueError(f"'{text[:60]}' {fault}; write a month as 2016-05 or a day as 2016-05-31")
    return readings.pop()


def _host_and_port(address: str) -> str:
    if not (found := re.fullmatch(r"[\w.-]+:(\d{1,5})", address)) or int(found[1]) >= 2**16:
        raise ValueError(f"write the head's address as HOST:PORT, not '{address}'")
    return address


def _lower_names(value: Any) -> Any:
    names = value.split(",") if isinstance(value, str) else _listed(value)
    if not all(isinstance(name, str) for name in names):
        raise ValueError("give a list of names, as [a, b]")
    return list(dict.fromkeys(name.strip().lower() for name in names))


Location = Annotated[Path, BeforeValidator(_absolute)]
Locations = Annotated[list[Location], BeforeValidator(_listed), Field(min_length=1)]
_Year = Annotated[int, Field(ge=0, le=9999)]
Years = Annotated[tuple[_Year, _Year], BeforeValidator(_year_pair), AfterValidator(_in_order)]
LastDay = Annotated[datetime.date, BeforeValidator(_last_day)]
# A `key=value` in a file. It keeps its folder, which a plain string would lose.
Override = Annotated[str, pydantic.WrapValidator(lambda value, check: check(value) and value)]
OneOrMore = BeforeValidator(_listed)
AnyCase = BeforeValidator(lambda value: value.strip().lower() if isinstance(value, str) else value)
AnyCaseNames = BeforeValidator(_lower_names)


class Section(pydantic.BaseModel):
    """A group of settings. An unknown key is refused, and a key left empty takes its default."""

    model_config = pydantic.ConfigDict(frozen=True, allow_inf_nan=False, use_attribute_docstrings=True)

    @pydantic.model_validator(mode="before")
    @classmethod
    def _known_keys(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        for key in given:
            if key not in cls.model_fields:
                near = difflib.get_close_matches(key, cls.model_fields, n=1)
                hint = f"did you mean '{near[0]}'?" if near else f"the keys are {', '.join(cls.model_fields)}"
                raise ValueError(f"unknown key '{key}' ({hint})")
        return {key: value for key, value in given.items() if value is not None}


class Document(Section):
    """The whole of one YAML file."""

    kind: ClassVar[str]  # as `ice init` knows it
    _source: str = pydantic.PrivateAttr("the settings")

    @property
    def source(self) -> str:
        """Where the settings came from, for messages."""
        return self._source

    @classmethod
    def load(cls, path: str | Path, overrides: Iterable[str] = ()) -> Self:
        """Read a YAML file. Its paths are relative to the file, and an override's to the working folder."""
        tree = read_yaml(path)
        for override in overrides:
            apply_override(override, tree)
        try:
            settings = cls.model_validate(tree)
        except pydantic.ValidationError as error:
            faults = "; ".join(_describe(fault) for fault in error.errors()[:5])
            raise InputError(path, faults, f"Correct it; `ice init {cls.kind}` shows every key") from None
        settings._source = str(path)
        return settings


class JobSettings(Document):
    """What the settings of both jobs have."""

    output: Location = Field(examples=["runs/first"])
    """The folder for all results."""
    ray_address: Annotated[str, AfterValidator(_host_and_port)] | None = None
    """HOST:PORT of a Ray cluster of your own to join, from one of its nodes. Default: ice starts one."""


def _describe(fault: Any) -> str:
    key = ".".join(part for part in fault["loc"] if isinstance(part, str))
    if fault["type"] == "missing":
        return f"'{key}' is missing"
    if fault["type"] == "value_error":
        text = str(fault["ctx"]["error"])
    elif fault["type"] == "model_type":
        text = "needs 'key: value' lines under it"
    else:
        given = f", not '{fault['input'][:60]}'" if isinstance(fault["input"], str) else ""
        text = fault["msg"][0].lower() + fault["msg"][1:] + given
    return f"{key}: {text}" if key else text
