"""`ice seaice outlook SETTINGS [key=value ...]`"""

from ice.cli.common import Overrides, SettingsFile, show_table


def outlook(file: SettingsFile, overrides: Overrides = None) -> None:
    """Forecast September's extent for the Sea Ice Outlook, and backtest the method."""
    from ice.seaice.settings import SeaIceSettings

    settings = SeaIceSettings.load(file, overrides or [])
    import pandas as pd

    from ice.seaice.series import ALASKAN
    from ice.stages.seaice.outlook import write_outlook

    folder = write_outlook(settings)
    scores, forecast = (pd.read_csv(folder / f"{name}.csv") for name in ("scores", "outlook"))
    whole = forecast.region.iloc[0]
    if len(own := scores[scores.region == whole]):
        rmse = own.pivot_table("rmse", "forecaster", "start_month", sort=False).add_prefix("month ").reset_index()
        title = f"RMSE of {whole} extent over {own.years.max()} Septembers, forecast on the first day of each month"
        show_table(rmse.assign(**own.filter(["data"]).iloc[0]), title, 3)
    show_table(forecast[forecast.region.isin([whole, ALASKAN])], "September's mean extent in million km²")
    print(f"The page is {folder / 'outlook.html'}")
