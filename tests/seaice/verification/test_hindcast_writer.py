import threading
import zlib
from types import SimpleNamespace

import numpy as np

from ice.seaice.verification.hindcast_maps import MOST_WAITING, map_writer


def test_every_map_is_stored_as_it_was_given_and_by_the_callers_thread():
    """Two threads in HDF5 at once can crash it or damage the file."""
    stored = {}

    def store(corner, packed):
        stored[corner] = threading.current_thread(), np.frombuffer(zlib.decompress(packed), np.float32).tolist()

    maps, values = SimpleNamespace(dtype=np.float32, id=SimpleNamespace(write_direct_chunk=store)), np.zeros((1, 2))
    steps = range(2 * MOST_WAITING)
    with map_writer() as write:
        for step in steps:
            values[:] = step
            write(maps, (step, 1), values)
    assert stored == {(step, 1, 0, 0): (threading.current_thread(), [step, step]) for step in steps}
