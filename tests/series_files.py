"""Generated time series, and files of them laid out as NSIDC and PIOMAS issue theirs."""

import calendar
import functools
import io

import numpy as np
import openpyxl
import pandas as pd

from ice.sources.regional_index import ARCTIC_SEAS

DAYS = pd.date_range("2008-01-01", "2019-12-31")  # all under one pole hole
POLE_HOLE = 0.029


@functools.cache
def generated_seas():
    """Extent and area by day and sea, in million km². Each year's area in spring foretells its extent in autumn."""
    random = np.random.default_rng(0)
    melted = (1 - np.cos(2 * np.pi * (DAYS.day_of_year.to_numpy()[:, None] - 75) / 365)) / 2
    weakness = random.normal(0, 0.06, (12, len(ARCTIC_SEAS)))[DAYS.year - DAYS.year[0]]
    size = np.where(np.array(ARCTIC_SEAS) == "Central Arctic", 3.2, np.linspace(0.6, 1.0, len(ARCTIC_SEAS)))
    extent = size * (1 - 0.6 * melted - weakness * melted**6) + random.normal(0, 0.002, weakness.shape)
    area = extent * (0.8 - weakness)
    return tuple(pd.DataFrame(values.round(6), DAYS, ARCTIC_SEAS) for values in (extent, area))


def workbook(extent, area, above=()):
    book = openpyxl.Workbook(write_only=True)
    for sea in extent:
        for quantity, values in (("Area", area[sea]), ("Extent", extent[sea])):
            sheet = book.create_sheet(f"{sea.replace(' ', '')}-{quantity}-km^2")
            days = values.index
            table = pd.Series(values.to_numpy() * 1e6, [days.month, days.day, days.year]).unstack()
            for row in (*above, ["month", "day", *table.columns]):
                sheet.append(row)
            for (month, day), row in zip(table.index, table.to_numpy().tolist(), strict=True):
                sheet.append(
                    [calendar.month_name[month] if day == 1 else None, day, *(v if v == v else None for v in row)]
                )
    book.save(file := io.BytesIO())
    return file.getvalue()


@functools.cache
def series_files(last="2019-12-31"):
    """The content of each file by its setting, as it would be with data up to the day `last`."""
    extent, area = (table[:last] for table in generated_seas())
    total = extent.sum(axis=1)
    daily = "".join(f"{day:%Y, %m, %d}, {value:.3f}, 0.000, x\n" for day, value in total.items())
    means = (2 * area.sum(axis=1)).resample("ME").mean()[:last]
    years = pd.Series(means.to_numpy(), [means.index.year, means.index.month]).unstack(fill_value=-1)
    return {
        "daily_index": ("Year, Month, Day, Extent, Missing, Source Data\n" + daily).encode(),
        "regional_index": workbook(extent, area),
        "volume": years.to_csv(sep=" ", header=False, float_format="%.3f").encode(),
    }


NAMES = {"daily_index": "daily.csv", "regional_index": "regional.xlsx", "volume": "volume.txt"}


def write_series(folder, last="2019-12-31"):
    """Write the three files, and return their `data` settings."""
    folder.mkdir(exist_ok=True)
    for key, content in series_files(last).items():
        (folder / NAMES[key]).write_bytes(content)
    return {key: folder / name for key, name in NAMES.items()}
