"""The settings that name the sea-ice job's inputs, and where they are downloaded from."""

from pathlib import Path

from pydantic import Field

from ice.core.config.settings import Location, Locations, Section, Years


class Data(Section):
    concentration: Locations = Field(examples=["data/concentration"])
    """Daily or monthly files of one final product, and of a near-real-time one for the latest months."""
    extent_index: Locations | None = Field(None, examples=["data/index"])
    """The Sea Ice Index files. Without them, extent is measured on the observed maps."""
    era5: Locations | None = None
    """NetCDF or GRIB files, or one table of area means. Without them the networks see concentration alone."""
    predictors: Locations | None = None
    """Monthly series or fields of your own, in CSV or NetCDF files."""
    daily_index: Location | None = None
    """The Sea Ice Index's daily extent."""
    regional_index: Location | None = None
    """NSIDC's workbook of daily extent and area by region."""
    volume: Location | None = None
    """PIOMAS's monthly ice volume."""
    regions: Location | None = None
    """NSIDC's region mask, region_n.msk, for scores by region."""

    @property
    def paths(self) -> list[Path]:
        """Every file, folder and glob that is named."""
        return [path for _, given in self if given for path in (given if isinstance(given, list) else [given])]


class Fetch(Section):
    """Where `ice fetch` finds the data, and which years it takes."""

    years: Years = (1978, 9999)
    final_url: str = "https://noaadata.apps.nsidc.org/NOAA/G02202_V6/north/monthly"
    recent_url: str = "https://noaadata.apps.nsidc.org/NOAA/G10016_V4/north/daily"
    index_url: str = "https://noaadata.apps.nsidc.org/NOAA/G02135/north/monthly/data"
