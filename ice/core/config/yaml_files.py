"""A YAML file, or a `key=value` change to it, as a tree of text."""

import re
from pathlib import Path
from typing import Any

import yaml

from ice.core.errors import InputError, reading

MAX_BYTES = 256_000
MAX_DEPTH = 16
# No-break spaces, as text pasted from a web page has them. One between two words of a value is left as it is.
_ODD_SPACE = re.compile(r"(?<![^\s:,-])\xa0|\xa0(?![^\s#])")


class _Text(str):
    """A value as it was typed, and the folder that it is relative to if it proves to be a path."""

    folder = Path()

    @classmethod
    def within(cls, folder: Path, value: str) -> "_Text":
        text = cls(value)
        text.folder = folder
        return text


def split_at_commas(text: str) -> list[str]:
    """Split a value into parts that keep its folder."""
    return [_Text.within(getattr(text, "folder", Path()), part) for part in text.split(",")]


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


def read_yaml(path: str | Path) -> dict[str, Any]:
    """A settings file's keys and values, unchecked."""
    path = Path(path).expanduser()
    with reading(path, "a settings file", "Check the path, and that it is UTF-8 text"):
        if path.stat().st_size > MAX_BYTES:
            raise InputError(path, f"is larger than {MAX_BYTES:,} bytes", "Name a settings file")
        text = path.read_text(encoding="utf-8-sig")
    tree = _parse(_ODD_SPACE.sub(" ", text), path, path.absolute().parent)
    if not isinstance(tree, dict | None):  # a site's profile may be all comments
        raise InputError(path, "holds no 'key: value' settings", "Start from `ice init`")
    return tree or {}


def write_yaml(path: Path, content: object) -> None:
    """Write YAML that `read_yaml` reads back."""
    path.write_text(yaml.safe_dump(content, sort_keys=False, allow_unicode=True), encoding="utf-8")


def apply_override(override: str, tree: dict[str, Any]) -> None:
    key, equals, value = override.partition("=")
    if not equals:
        raise InputError(override, "is not of the form key=value", "Write it as in training.epochs=3")
    *sections, name = key.strip().lower().split(".")
    for section in sections:
        branch = tree.get(section) or {}
        if not isinstance(branch, dict):
            raise InputError(override, f"'{section}' has no keys under it", f"Write {section}=VALUE")
        tree[section] = dict(branch)  # a copy, since an alias may share it
        tree = tree[section]
    # Only lists, mappings and quotes are parsed, so a path may hold ' #' or ': '.
    is_yaml = value[:1] in ("[", "{", '"', "'") or value.lower() in ("", "null")
    folder = getattr(override, "folder", Path())
    tree[name] = _parse(value, override, folder) if is_yaml else _Text.within(folder, value)
