"""Tables as CSV files."""

import pandas as pd

_FORMULA = r"^([=+\-@\t\r])"


def labelled(table: pd.DataFrame, generated: bool) -> pd.DataFrame:
    """A table from generated data says so in every row."""
    return table.assign(data="generated") if generated else table


def csv_bytes(table: pd.DataFrame) -> bytes:
    """Text that a spreadsheet would run as a formula gets an apostrophe before it, in the header too."""
    header = table.columns.astype(str).str.replace(_FORMULA, r"'\1", regex=True).tolist()
    inert = table.replace(_FORMULA, r"'\1", regex=True)
    return inert.to_csv(index=False, header=header, float_format="%.7g").encode()
