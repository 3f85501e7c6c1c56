"""Read a settings file and `key=value` overrides into strict classes."""

import difflib
import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any, ClassVar, Self

import pydantic
import yaml
from pydantic import AfterValidator, BeforeValidator, Field

from ice.core.errors import InputError, reading

MAX_BYTES = 256_000
MAX_DEPTH = 16


class _Text(str):
    """A value as it was typed, and the folder that it is relative to if it proves to be a path."""

    folder = Path()

    @classmethod
    def within(cls, folder: Path, value: str) -> "_Text":
        text = cls(value)
        text.folder = folder
        return text


class _Loader(yaml.BaseLoader):
    """Keeps every value as text for pydantic to convert, so `12:00:00` and `1e-3` mean what they say."""

    def __init__(self, text: str, folder: Path) -> None:
        super().__init__(text)
        self.folder, self.depth = folder, 0

    def compose_node(self, parent: Any, index: Any) -> Any:
        self.depth += 1
        if self.depth > MAX_DEPTH:
            raise _fault(f"values are nested more than {MAX_DEPTH} deep", self.get_mark())
        node = super().compose_node(parent, index)
        self.depth -= 1
        return node

    def construct_scalar(self, node: Any) -> Any:
        if node.style is None and node.value.lower() in ("", "~", "null"):
            return None
        return _Text.within(self.folder, node.value)

    def construct_mapping(self, node: Any, deep: bool = False) -> Any:
        mapping = {}
        for key_node, value_node in node.value:
            if not isinstance(key_node, yaml.ScalarNode):
                raise _fault("a key must be a plain name", key_node.start_mark)
            key = key_node.value.strip().lower()
            if key in mapping:
                raise _fault(f"'{key}' is given twice", key_node.start_mark)
            mapping[key] = self.construct_object(value_node, deep)
        return mapping


def _fault(problem: str, mark: Any) -> yaml.MarkedYAMLError:
    return yaml.MarkedYAMLError(problem=problem, problem_mark=mark)


def _parse(text: str, where: object, folder: Path) -> Any:
    try:
        return _Loader(text, folder).get_single_data()
    except yaml.MarkedYAMLError as error:
        line = f"line {error.problem_mark.line + 1}: " if error.problem_mark else ""
        raise InputError(where, f"{line}{error.problem}", "Correct the YAML there; indent with spaces") from error
    except yaml.YAMLError as error:
        raise InputError(where, "holds characters that are not text", "Save it as UTF-8 text") from error


def _absolute(value: Any) -> Any:
    if not isinstance(value, str | Path):
        return value
    if not str(value).strip():
        raise ValueError("the path is empty")
    return Path(os.path.realpath(getattr(value, "folder", Path()) / Path(value).expanduser()))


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
        tree = read_tree(path)
        for override in overrides:
            _apply(override, tree)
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


def read_tree(path: str | Path) -> dict[str, Any]:
    """A settings file's keys and values, unchecked."""
    path = Path(path).expanduser()
    with reading(path, "a settings file", "Check the path, and that it is UTF-8 text"):
        if path.stat().st_size > MAX_BYTES:
            raise InputError(path, f"is larger than {MAX_BYTES:,} bytes", "Name a settings file")
        text = path.read_text(encoding="utf-8-sig")
    tree = _parse(text, path, path.absolute().parent)
    if not isinstance(tree, dict | None):  # a site's profile may be all comments
        raise InputError(path, "holds no 'key: value' settings", "Start from `ice init`")
    return tree or {}


def write_tree(path: Path, content: object) -> None:
    """Write YAML that `read_tree` reads back."""
    path.write_text(yaml.safe_dump(content, sort_keys=False, allow_unicode=True), encoding="utf-8")


def _apply(override: str, tree: dict[str, Any]) -> None:
    key, equals, value = override.partition("=")
    if not equals:
        raise InputError(override, "is not of the form key=value", "Write it as in training.epochs=3")
    *sections, name = key.strip().lower().split(".")
    for section in sections:
        branch = tree.get(section) or {}
        if not isinstance(branch, dict):
            raise InputError(override, f"'{section}' has no keys under it", f"Write {section}=VALUE")
        tree[section] = tree = dict(branch)
    # Only lists, mappings and quotes are parsed, so a path may hold ' #' or ': '.
    is_yaml = value[:1] in ("[", "{", '"', "'") or value.lower() in ("", "null")
    folder = getattr(override, "folder", Path())
    tree[name] = _parse(value, override, folder) if is_yaml else _Text.within(folder, value)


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
