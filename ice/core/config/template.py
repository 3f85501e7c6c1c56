"""A commented settings file, written from the settings classes so that it cannot fall behind them."""

import inspect
import textwrap
import typing
from collections.abc import Iterator

import yaml
from pydantic.fields import FieldInfo
from pydantic_core import to_jsonable_python

from ice.core.config.settings import Section


def settings_template(section: type[Section]) -> str:
    """Keys that need a value have an example. The others are commented out, with their defaults."""
    head = "# Paths are relative to this file. Where files are named, a file, folder, glob or list will do."
    return "\n".join([head, *_lines(section, "")]) + "\n"


def _lines(section: type[Section], indent: str) -> Iterator[str]:
    for name, field in sorted(section.model_fields.items(), key=lambda item: not (item[1].examples or indent == "")):
        inner = section_of(field)
        about = " ".join(filter(None, [inner.__doc__ if inner else None, field.description]))
        yield from [""] if not indent else []
        yield from textwrap.wrap(
            inspect.cleandoc(about), 100, initial_indent=f"{indent}# ", subsequent_indent=f"{indent}# "
        )
        if inner:
            lines = [f"{indent}{name}:", *_lines(inner, indent + "  ")]
            is_alternative = field.json_schema_extra == {"commented": True}
            yield from (f"{indent}# {line.removeprefix(indent)}" if is_alternative else line for line in lines)
        else:
            text = as_typed(field.examples[0] if field.examples else field.default)
            yield f"{indent}{'' if field.examples else '# '}{name}: {text}"


def as_typed(value: object) -> str:
    return yaml.safe_dump(to_jsonable_python(value), default_flow_style=True, width=200, sort_keys=False).split("\n")[0]


def section_of(field: FieldInfo) -> type[Section] | None:
    """The class of the keys under a key, if they are fixed."""
    if typing.get_origin(field.annotation) is list:
        return None
    kinds = (field.annotation, *typing.get_args(field.annotation))
    return next((kind for kind in kinds if inspect.isclass(kind) and issubclass(kind, Section)), None)
