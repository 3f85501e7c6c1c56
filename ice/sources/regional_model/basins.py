"""Read a user's basins: polygons in GeoJSON, or a NetCDF map of numbers on the model's grid."""

import json
import logging
from pathlib import Path

import numpy as np
import pyproj

from ice.core.errors import InputError, reading
from ice.sources.io.netcdf import opened
from ice.sources.regional_model.plane import PROJECTION, Plane, variable_named

log = logging.getLogger(__name__)

OUTSIDE = ""
MOST_SHARED = 0.01  # of the cells, which slivers between polygons may put in two basins
_NAMES = "region", "basin", "basins", "name", "subregion1", "id"  # of the variable or the property, best first


def basins_of(cells: np.ndarray, path: Path, plane: Plane, mask: Path) -> np.ndarray:
    """The name of the basin that holds the centre of each of these cells, or `OUTSIDE`."""
    if path.suffix.lower() in (".geojson", ".json"):
        lon, lat = (values.ravel()[cells] for values in _lon_and_lat(plane, mask))
        labels = _from_polygons(path, lon, lat)
    else:
        labels = _from_map(path, plane, cells)
    if (labels == OUTSIDE).all():
        raise InputError(path, f"has no basin on the ice of {plane.path}", "Check its coordinates")
    return labels


def _from_map(path: Path, plane: Plane, cells: np.ndarray) -> np.ndarray:
    """Basins are named by `flag_meanings`, or else by their numbers. Unless it is named, 0 is no basin."""
    with opened(path) as file:
        maps = [one for name, one in file.variables.items() if one.ndim == 2 and name.lower() not in ("lon", "lat")]
        variable = maps[0] if len(maps) == 1 else variable_named(file, *_NAMES)
        if variable is None:
            raise InputError(path, "has no one map of basins", "Call the map `basin`, and give each basin a number")
        numbers = plane.map_from(file, variable, path).ravel()[cells]
        flags, meanings = np.atleast_1d(getattr(variable, "flag_values", [])), getattr(variable, "flag_meanings", "")
    names = dict(zip(flags.tolist(), meanings.split(), strict=False))
    distinct, places = np.unique(numbers, return_inverse=True)
    return np.array([names.get(one, f"{one:g}" if one > 0 else OUTSIDE) for one in distinct.tolist()], object)[places]


def _from_polygons(path: Path, lon: np.ndarray, lat: np.ndarray) -> np.ndarray:
    """Polygons are in degrees or in EPSG:3413. Those of one name are one basin."""
    from matplotlib.path import Path as Outline

    in_degrees = np.column_stack([(lon + 180) % 360 - 180, lat])
    projected = np.column_stack(pyproj.Proj(PROJECTION)(lon, lat))
    labels, is_shared = np.full(lon.size, OUTSIDE, object), np.zeros(lon.size, bool)
    polygons = _polygons(path)
    for name, rings in polygons:
        points = in_degrees if abs(rings[0]).max() <= 360 else projected
        near = np.flatnonzero(((points >= rings[0].min(axis=0)) & (points <= rings[0].max(axis=0))).all(axis=1))
        within = [Outline(ring).contains_points(points[near]) for ring in rings]
        inside = near[np.logical_xor.reduce(within)]  # the other rings are holes
        is_shared[inside] |= (labels[inside] != OUTSIDE) & (labels[inside] != name)
        labels[inside] = name
    if is_shared.mean() > MOST_SHARED:
        raise InputError(
            path, f"has basins that overlap on {is_shared.mean():.0%} of the ice", "Give each place one basin"
        )
    if empty := sorted({name for name, _ in polygons} - set(labels)):
        log.warning("%s: these basins hold no cell of ice, and are left out: %s", path, ", ".join(empty))
    return labels


def _polygons(path: Path) -> list[tuple[str, list[np.ndarray]]]:
    """Each polygon's name, and its rings of (x, y)."""
    remedy = f"Save it as a GeoJSON collection of polygons, each with one of the properties {', '.join(_NAMES)}"
    polygons = []
    with reading(path, "basins", remedy, also=(KeyError, TypeError, IndexError, AttributeError)):
        for feature in json.loads(path.read_text(encoding="utf-8-sig"))["features"]:
            properties = {key.lower(): value for key, value in feature["properties"].items() if value is not None}
            if not (names := [str(properties[key]) for key in _NAMES if key in properties]):
                raise InputError(path, "has a basin with no name", remedy)
            geometry = feature["geometry"]
            parts = geometry["coordinates"] if geometry["type"] == "MultiPolygon" else [geometry["coordinates"]]
            polygons += [(names[0], [np.array(ring, float)[:, :2] for ring in rings]) for rings in parts]
    return polygons


def _lon_and_lat(plane: Plane, mask: Path) -> tuple[np.ndarray, np.ndarray]:
    for path in (plane.path, mask):
        with opened(path) as file:
            lon, lat = variable_named(file, "LON", "longitude"), variable_named(file, "LAT", "latitude")
            if lon is not None and lat is not None and lon.ndim == lat.ndim == 2:
                position = plane.map_from(file, lon, path), plane.map_from(file, lat, path)
                if np.nanmax(abs(position[1])) <= 90:  # some of RACMO's are copies of x and y
                    return position
    if (projected := plane.lon_and_lat()) is None:
        fault = f"has no maps of longitude and latitude, and its axes are not those of {PROJECTION}"
        raise InputError(plane.path, fault, "Add LON and LAT, or give the basins as a map on its grid")
    return projected
