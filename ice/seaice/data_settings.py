"""The settings that name the sea-ice job's inputs, and where they are downloaded from."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field

from ice.core.config.settings import AnyCase, Location, Locations, Section, Years


class Data(Section):
    hemisphere: Annotated[Literal["north", "south"], AnyCase] | None = None
    """The hemisphere that `ice fetch` downloads, and that every file must be of. Default: that of the files, or else
    north."""
    concentration: Locations | None = Field(None, examples=["data/concentration"])
    """Daily or monthly files of one final product, and of a near-real-time one for the latest months. `outlook` and
    the forecasters of extent alone can do without them."""
    extent_index: Locations | None = Field(None, examples=["data/index"])
    """The Sea Ice Index files. Without them, extent is measured on the observed maps."""
    era5: Locations | None = None
    """NetCDF or GRIB files, or one table of area means. Without them the networks see concentration alone."""
    predictors: Locations | None = None
    """Monthly series or fields of your own, in CSV or NetCDF files."""
    daily_index: Location | None = None
    """The Sea Ice Index's daily extent, N_ or S_seaice_extent_daily_v4.0.csv."""
    regional_index: Location | None = None
    """NSIDC's workbook of daily extent and area by region, N_ or S_Sea_Ice_Index_Regional_Daily_Data_*.xlsx."""
    volume: Location | None = None
    """PIOMAS's monthly Arctic ice volume. A month is used from ten days after its end."""
    regions: Location | None = None
    """A mask for scores by region: NSIDC's of 2021, its region_n.msk, or a NetCDF file of codes on the maps' grid."""

    @property
    def paths(self) -> list[Path]:
        """Every file, folder and glob that is named."""
        named = [given for key, given in self if given and key != "hemisphere"]
        return [path for given in named for path in (given if isinstance(given, list) else [given])]


class Fetch(Section):
    """Where `ice fetch` finds the data, and which years it takes. In an address, {hemisphere} stands for north or
    south, and {letter} for N or S."""

    years: Years = (1978, 9999)
    daily_years: Years | None = None
    """The years of daily maps to take beside the monthly ones: [1978, 9999] for all, or 0 for none. Default: from the
    last three years of split.train on or, with no split, the record's last twelve months."""
    final_url: str = "https://noaadata.apps.nsidc.org/NOAA/G02202_V6/{hemisphere}/monthly"
    daily_url: str | None = None
    """The final record's days, in a folder for each year. Default: the folder daily beside final_url."""
    recent_url: str = "https://noaadata.apps.nsidc.org/NOAA/G10016_V4/{hemisphere}/daily"
    index_url: str = "https://noaadata.apps.nsidc.org/NOAA/G02135/{hemisphere}/monthly/data"
    daily_index_url: str = (
        "https://noaadata.apps.nsidc.org/NOAA/G02135/{hemisphere}/daily/data/{letter}_seaice_extent_daily_v4.0.csv"
    )
    regional_index_url: str = "https://noaadata.apps.nsidc.org/NOAA/G02135/seaice_analysis/{letter}_Sea_Ice_Index_Regional_Daily_Data_G02135_v4.0.xlsx"
    volume_url: str = (
        "https://psc.apl.uw.edu/wordpress/wp-content/uploads/schweiger/ice_volume/PIOMAS.2sst.monthly.Current.v2.1.txt"
    )
