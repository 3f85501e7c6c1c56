"""Fetch files over HTTP: resumed, retried with back-off, and checked."""

import filecmp
import logging
import re
import time
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

import requests

from ice.core.errors import InputError

log = logging.getLogger(__name__)

PAUSES = (1, 2, 4, 8, 16, 32)  # seconds before each further try
TIMEOUT = 60
_PASSING_STATUS = (408, 425, 429, 500, 502, 503, 504)

Result = TypeVar("Result")


class NotFoundError(InputError):
    pass


class Downloader(requests.Session):
    def names_in(self, folder_url: str, pattern: str) -> list[str]:
        """The files in a server's folder listing whose names match `pattern`."""

        def listing() -> str:
            response = self.get(folder_url, timeout=TIMEOUT)
            response.raise_for_status()
            return response.text

        links = re.findall(r"""href=["']?(?:[^"'>\s]*/)?([\w.-]+)""", _retrying(listing, folder_url))
        return sorted({name for name in links if re.fullmatch(pattern, name)})

    def fetch(self, url: str, path: Path, check: Callable[[Path], object]) -> bool:
        """Download `url` to `path`. `check` must raise `InputError` for a file that is not the data.

        Returns whether `path` changed. One that is the same is left untouched, so nothing is rebuilt for it.
        """
        partial = path.with_name(f".partial-{path.name}")  # readers pass over hidden files
        version = partial.with_name(f"{partial.name}.version")
        path.parent.mkdir(parents=True, exist_ok=True)

        def download() -> None:
            self._continue(url, partial, version)
            try:
                check(partial)
            except InputError as error:
                partial.unlink()
                raise requests.ConnectionError(f"what it sent {error.fault}") from error

        _retrying(download, url)
        version.unlink(missing_ok=True)
        if path.exists() and filecmp.cmp(partial, path, shallow=False):
            partial.unlink()
            return False
        partial.replace(path)
        return True

    def _continue(self, url: str, partial: Path, version: Path) -> None:
        """Ask for the rest of the file, on the condition that it is still the one that was begun."""
        headers = {"Accept-Encoding": "identity"}
        if partial.exists() and version.exists() and version.read_text():
            headers |= {"Range": f"bytes={partial.stat().st_size}-", "If-Range": version.read_text()}
        with self.get(url, headers=headers, stream=True, timeout=TIMEOUT) as response:
            if response.status_code == 416:  # nothing was left
                return
            response.raise_for_status()
            with partial.open("ab" if response.status_code == 206 else "wb") as file:
                version.write_text(response.headers.get("ETag") or response.headers.get("Last-Modified", ""))
                for block in response.iter_content(2**16):
                    file.write(block)


def _retrying(action: Callable[[], Result], url: str) -> Result:
    for pause in (*PAUSES, None):
        try:
            return action()
        except requests.RequestException as error:
            status = None if error.response is None else error.response.status_code
            cause = f"status {status}" if status else str(error)[:200]
            if status == 404:
                raise NotFoundError(
                    url, "is not on the server", "Check the product's address in the settings"
                ) from error
            if pause is None or (status and status not in _PASSING_STATUS):
                remedy = "Try again later, or from a machine with internet access; what has arrived is kept"
                raise InputError(url, f"could not be fetched ({cause})", remedy) from error
            log.info("%s: %s; trying again in %g s", url, cause, pause)
            time.sleep(pause)
    raise AssertionError
