"""Print docs/settings.md, from the settings classes: python -m tools.settings_reference"""

from collections.abc import Iterator

from ice.core.config.settings import Section
from ice.core.config.template import as_typed, section_of
from ice.stages.pipeline import StageSize
from ice.stages.starting_points import DOCUMENTS

HEAD = """# Settings

This page is generated from the settings classes by `make docs`. `ice init KIND` prints a commented file of each kind.

Keys may be in any letter case, and one that is left empty takes its default. An unknown or repeated key is refused.
A path is relative to the file that holds it, and may start with `~`. After the file, `key=value` overrides a setting,
as in `training.epochs=3`, and a path there is relative to the working folder.
"""
TITLES = {"seaice": "Sea ice", "melt": "Melt", "job": "A job file", "site": "A site's profile"}


def _rows(section: type[Section], prefix: str = "") -> Iterator[str]:
    for name, field in section.model_fields.items():
        inner = section_of(field)
        about = " ".join(" ".join(filter(None, [inner and inner.__doc__, field.description])).split())  # type: ignore[list-item]
        is_blank = inner or field.default is None
        default = "required" if field.is_required() else "" if is_blank else f"`{as_typed(field.default)}`"
        if about or not inner:
            yield f"| `{prefix}{name}` | {default} | {about} |"
        if inner:
            yield from _rows(inner, f"{prefix}{name}.")


def reference() -> str:
    lines = [HEAD]
    for kind, document in DOCUMENTS.items():
        rows = [*_rows(document), *(_rows(StageSize, "stages.STAGE.") if kind == "job" else [])]
        lines += [
            f"## {TITLES[kind]}: `ice init {kind}`",
            "",
            "| Key | Default | Meaning |",
            "|---|---|---|",
            *rows,
            "",
        ]
    return "\n".join(lines)


if __name__ == "__main__":
    print(reference(), end="")
