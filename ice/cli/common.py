"""What every command shares."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    import pandas as pd

SettingsFile = Annotated[Path, typer.Argument(metavar="SETTINGS", help="A YAML file; `ice init` prints one.")]
Overrides = Annotated[
    list[str] | None,
    typer.Argument(metavar="[key=value]...", help="Changes to it, such as training.epochs=3."),
]


def new_app(about: str) -> typer.Typer:
    return typer.Typer(
        help=about,
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )


def show_table(table: "pd.DataFrame", title: str, decimals: int = 2) -> None:
    generated = " (generated data)" if "data" in table else ""
    text = table.drop(columns="data", errors="ignore").to_string(
        index=False, na_rep="-", float_format=f"{{:.{decimals}f}}".format
    )
    print(f"\n{title}{generated}\n{text}\n")
