import pytest

from ice.core import months
from ice.core.errors import InputError
from ice.core.units import conversion
from ice.core.variables import ICE_PREDICTORS, MM_A_DAY, PREDICTORS

FLUX = "kg m-2 s-1"


@pytest.mark.parametrize(
    ("wanted", "spellings", "factor", "offset"),
    [
        ("K", "k;Kelvin;degK;degrees K;deg_K", 1, 0),
        ("K", "C;degC;deg C;°C;℃;degrees_Celsius;celsius", 1, 273.15),
        ("K", "degF", 5 / 9, 255.3722),
        ("m", "gpm;meters;metres", 1, 0),
        ("m", "dam", 10, 0),
        ("m", "m**2 s**-2;m2/s2;m2s-2", 1 / 9.80665, 0),
        ("Pa", "hPa;hpa;mb;mbar;millibars", 100, 0),
        ("%", "1;fraction;(0 - 1)", 100, 0),
        ("1", "g/kg;g kg**-1", 1e-3, 0),
        ("W m-2", "W m**-2;w/m2;Wm-2;W/m²;W m⁻²;W/m^2", 1, 0),
        ("W m-2", "J m**-2 h-1;J/m2/hour", 1 / 3600, 0),
        (FLUX, "kg/m2/s;kg/m2s;kgm-2s-1;mm s-1;mms-1;kg m**-2 s**-1", 1, 0),
        (FLUX, "m/s;ms-1", 1000, 0),
        (FLUX, "mm/day;mm d-1;mmday-1;mm.day-1;kg m-2 day-1;mm w.e./day", 1 / 86_400, 0),
        (FLUX, "mm/yr;mm year-1", 1 / (365.2422 * 86_400), 0),
        ("kg m-2", "m;m of water equivalent", 1000, 0),
        ("1e6 km2", "10^6 sq km;million km²;1e12 m2", 1, 0),
    ],
)
def test_units_as_files_spell_them(wanted, spellings, factor, offset):
    for spelling in spellings.split(";"):
        assert conversion(spelling, wanted, "a.nc") == pytest.approx((factor, offset), rel=1e-6), spelling


@pytest.mark.parametrize("spelling", ["mm/month", "mm month-1", "mm mon-1"])
def test_a_rate_per_month_is_spread_over_that_month(spelling):
    assert conversion(spelling, FLUX, "a.nc", month_days=28)[0] == pytest.approx(1 / 28 / 86_400)


@pytest.mark.parametrize(
    ("given", "wanted"),
    [("furlongs", "K"), ("J m-2", "W m-2"), ("mm", FLUX), ("s/m", "m s-1"), ("days since 2000-1-1", "m"), ("", "%")],
)
def test_units_of_another_quantity_are_refused(given, wanted, capfd):
    with pytest.raises(InputError, match=r"a\.nc: has .*units"):
        conversion(given, wanted, "a.nc")
    assert not capfd.readouterr().err


@pytest.mark.parametrize("factor", [24, 1 / 24])
def test_a_factor_of_24_cannot_pass(factor):
    june = {"ps": 98_000, "sfcWind": 5, "huss": 2.5e-3, "tas": 270, "rsds": 220, "rlds": 255, "tos": 274}
    june |= {"prra": 0.8 * MM_A_DAY, "prsn": 0.3 * MM_A_DAY}
    summer = {"tas": 289, "zg500": 5650, "clt": 62, "radiation": 540, "prsn": 0.2 * MM_A_DAY}
    for variables, means in (ICE_PREDICTORS, june), (PREDICTORS, summer):
        for name, variable in variables.items():
            variable.check_mean(means[name], "a.nc", months.number(2000, 6))
            with pytest.raises(InputError, match="implausible magnitude"):
                variable.check_mean(factor * means[name], "a.nc", months.number(2000, 6))
