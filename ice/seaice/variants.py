"""An entry of `forecasters`: a built-in name, a user's class, or either with a name and settings of its own."""

import difflib
import re
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, JsonValue, model_serializer, model_validator
from pydantic.alias_generators import to_snake

from ice.core.config.settings import Section, absolute_path
from ice.core.config.yaml_files import split_at_commas
from ice.seaice.kinds import BUILT_IN, NETWORKS
from ice.seaice.recipe import Training

MOST_FORECASTERS = 200


def _full_kind(typed: Any) -> str:
    """Check a kind, and give a built-in one in lower case and a file with its whole path."""
    place, colon, name = str(typed).strip().rpartition(":")
    if not colon and name.lower() in BUILT_IN:
        return name.lower()
    if not colon:
        near = difflib.get_close_matches(name.lower(), BUILT_IN, n=1)
        hint = f"did you mean '{near[0]}'?" if near else f"give FILE.py:Class, or one of {', '.join(BUILT_IN)}"
        raise ValueError(f"unknown forecaster '{name[:60]}' ({hint})")
    if name.isidentifier() and place.endswith(".py"):
        return f"{absolute_path(place, typed)}:{name}"
    if not all(part.isidentifier() for part in (name, *place.split("."))):
        raise ValueError(f"write a class of your own as FILE.py:Class or package.module:Class, not '{typed[:60]}'")
    return f"{place}:{name}"


def _usual_name(kind: str) -> str:
    return to_snake(kind.rpartition(":")[2])


class Variant(Section):
    """One forecaster of a run."""

    name: str
    kind: str
    window: int | None = Field(None, ge=1, le=120)
    training: Training = Training()
    """Only the keys that are given replace those of the run."""
    options: dict[str, JsonValue] = {}

    @model_validator(mode="before")
    @classmethod
    def _completed(cls, given: Any) -> Any:
        entry = {"kind": given} if isinstance(given, str) else given
        if not isinstance(entry, dict):
            return entry
        if not (typed := entry.get("kind") or entry.get("name")):
            raise ValueError("give each entry a kind, as in {name: unet_fast, kind: unet}")
        kind = _full_kind(typed)
        name = entry.get("name") if entry.get("kind") else None
        return entry | {"kind": kind, "name": str(name or _usual_name(kind)).strip().lower()}

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if not re.fullmatch(r"[a-z0-9][a-z0-9_.-]{0,59}", self.name):
            raise ValueError(f"the name '{self.name[:60]}' labels files, so keep it to 60 letters, digits and _ . -")
        if self.name in BUILT_IN and self.name != self.kind:
            raise ValueError(f"'{self.name}' is a built-in forecaster, so give this one another name")
        unused = {"options"} if self.kind in NETWORKS else {"options", "training", "window"}
        if self.kind in BUILT_IN and (given := sorted(unused & self.model_fields_set)):
            raise ValueError(f"{self.kind} takes no {given[0]}")
        return self

    @model_serializer(mode="plain")
    def _as_typed(self) -> str | dict[str, Any]:
        own = {"window": self.window, "training": self.training.model_dump(exclude_unset=True), "options": self.options}
        own = {key: value for key, value in own.items() if value}
        return (
            {"name": self.name, "kind": self.kind, **own} if own or self.name != _usual_name(self.kind) else self.kind
        )

    def training_within(self, run: Training) -> Training:
        """Give the run's training settings with this variant's changes."""
        return run.model_copy(update=self.training.model_dump(exclude_unset=True))


def _entries(value: Any) -> Any:
    if isinstance(value, str):
        return split_at_commas(value)
    return value if isinstance(value, list | tuple) else [value]


def distinct(variants: list[Variant]) -> list[Variant]:
    """Drop an entry that is repeated, and refuse two different ones of one name."""
    by_name: dict[str, Variant] = {}
    for variant in variants:
        if by_name.setdefault(variant.name, variant).model_dump() != variant.model_dump():
            raise ValueError(f"two entries are called '{variant.name}'; give one another name")
    return list(by_name.values())


Variants = Annotated[list[Variant], BeforeValidator(_entries), Field(min_length=1, max_length=MOST_FORECASTERS)]
