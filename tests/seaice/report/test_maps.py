import re

import numpy as np
import pyproj
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

from ice.core.grids.polar import NORTH, SOUTH
from ice.seaice import kinds
from ice.seaice.report import maps
from ice.seaice.report.graticule import graticule
from ice.seaice.report.styles import line_style


def sea_of(grid):
    return grid.cell_area > 0


@pytest.mark.parametrize(
    ("hemisphere", "kilometres"),
    [
        (NORTH, [[-3000, -3500], [2500, 4000]]),
        (SOUTH, [[-3000, -2500], [3000, 3500]]),
        (NORTH, [[-2200, 900], [-1000, 2500]]),  # across 180°
        (SOUTH, [[-1800, 900], [-1700, 1050]]),
    ],
)
def test_each_label_of_the_graticule_lies_where_it_says(hemisphere, kilometres):
    frame = 1000.0 * np.array(kilometres)
    projection, sides = pyproj.Proj(hemisphere.crs), []
    for label in graticule(hemisphere, frame)[1]:
        place = frame[0] + np.array([label.x, label.y]) * (frame[1] - frame[0])
        lon, lat = projection(*place, inverse=True)
        number, side = re.fullmatch(r"([\d.]+)°([NSEW]?)", label.text).groups()
        degrees = float(number) * (-1 if side in ("S", "W") else 1)
        said = projection(lon, degrees) if side in ("N", "S") else projection(degrees, lat)
        assert (abs(said - place) < 0.02 * (frame[1] - frame[0])).all(), label
        sides.append(side)
    assert 2 <= sides.count(hemisphere.letter) <= len(sides) - 2


def test_the_crop_holds_the_ice_and_not_the_specks_along_coasts():
    grid = NORTH.grid()
    ice = ((abs(grid.y - 1e6) < 5e5) & (abs(grid.x) < 1e6)).to_numpy()
    ice[400, 10:200] = True
    margins = (maps.Basemap(sea_of(grid), ice).frame / 1000 - [[-1000, 500], [1000, 1500]]) * [[-1], [1]]
    assert ((margins > 0) & (margins < 300)).all()
    assert maps.Basemap(sea_of(grid), ice & False).aspect == pytest.approx(448 / 304)


@pytest.mark.parametrize("direction", [1, -1])
def test_a_cell_is_drawn_at_its_own_place_whichever_way_the_rows_run(direction):
    grid = SOUTH.grid(1e6 + 5e3 * np.arange(7), 2e6 + 5e3 * np.arange(5)[::direction])
    siconc = 100.0 * ((grid.y == 2.015e6) & (grid.x == 1.005e6)).to_numpy()
    canvas = FigureCanvasAgg(Figure((2, 2)))
    axes = canvas.figure.subplots()
    maps.Basemap(sea_of(grid), siconc > 0).draw(axes, siconc, maps.CONCENTRATION, {}, labelled=False)
    canvas.draw()

    def is_white(x, y):
        column, row = axes.transData.transform((x, y)).astype(int)
        return np.asarray(canvas.buffer_rgba())[-row, column].min() > 200

    assert is_white(1.0032e6, 2.0168e6)
    assert is_white(1.0068e6, 2.0132e6)
    assert not is_white(1.005e6, 2.005e6)
    assert not is_white(1.0082e6, 2.015e6)


def test_every_built_in_forecaster_has_a_look_of_its_own_that_no_user_can_get():
    styles = [line_style(name) for name in kinds.BUILT_IN]
    assert len({(style["color"], style["marker"]) for style in styles}) == len(styles)
    assert all(style["markerfacecolor"] == style["color"] for style in styles)
    assert line_style("mine")["markerfacecolor"] == "white"


def test_a_users_name_has_the_same_look_in_every_run():
    assert [line_style(name)["color"] for name in ("mine", "narrow")] == ["#AA4499", "#AA4499"]
