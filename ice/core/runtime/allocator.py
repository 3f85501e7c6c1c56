"""Keep freed memory for the next array. By default glibc hands it back, and clearing it again costs as much as use."""

import ctypes
import functools
import mmap
import platform

HUGE_HEAP_BYTES = 3 * 2**30
_TRIM_THRESHOLD, _TOP_PAD, _MMAP_THRESHOLD, _MMAP_MAX = -1, -2, -3, -4  # from malloc.h
_HUGE_PAGES = 14  # from mman.h


@functools.cache
def keep_some() -> None:
    """For reading, whose arrays have some megabytes."""
    if libc := _glibc():
        libc.mallopt(_TOP_PAD, 2**26)
        libc.mallopt(_MMAP_THRESHOLD, 2**25)


@functools.cache
def keep_all() -> None:
    """For a network, which needs the same large tensors at every step."""
    if libc := _glibc():
        libc.mallopt(_MMAP_MAX, 0)
        libc.mallopt(_TRIM_THRESHOLD, -1)  # never
        # Stretch the heap once, which takes no memory yet, and ask for huge pages in the part that it will grow into.
        libc.malloc.restype = ctypes.c_void_p
        if start := libc.malloc(size := ctypes.c_size_t(HUGE_HEAP_BYTES)):
            libc.madvise(ctypes.c_void_p(start - start % mmap.PAGESIZE), size, _HUGE_PAGES)
            libc.free(ctypes.c_void_p(start))


def _glibc() -> ctypes.CDLL | None:
    return ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None
