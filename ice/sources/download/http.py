"""Fetch files over HTTP: resumed, retried with back-off, and checked."""

import filecmp
import logging
import re
import time
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeVar
from urllib.parse import urlsplit

import requests
from requests.exceptions import SSLError

from ice.core.errors import InputError

log = logging.getLogger(__name__)

PAUSES = (1, 2, 4, 8, 16, 32)  # seconds before each further try
TIMEOUT = 60
CONNECT_TIMEOUT = 15
MOST_BAD_COPIES = 2  # from one address, after which the fault is in the server's file and not in the transfer
_PASSING_STATUS = (408, 425, 429, 500, 502, 503, 504)

Result = TypeVar("Result")


class NotFoundError(InputError):
    pass


class _BadCopyError(requests.RequestException):
    """A download arrived, but is not the data."""


class Downloader(requests.Session):
    """A session that remembers which servers failed, and turns to them last."""

    def __init__(self) -> None:
        super().__init__()
        self._failures: Counter[str] = Counter()  # by server, since it last answered

    def names_in(self, folder_url: str, pattern: str) -> list[str]:
        """List the files in a server's folder whose names match `pattern`."""

        def listing(url: str) -> str:
            response = self.get(url, timeout=(CONNECT_TIMEOUT, TIMEOUT))
            response.raise_for_status()
            return response.text

        links = re.findall(r"""href=["']?(?:[^"'>\s]*/)?([\w.-]+)""", self._retrying(listing, [folder_url]))
        return sorted({name for name in links if re.fullmatch(pattern, name)})

    def fetch(self, urls: str | Sequence[str], path: Path, check: Callable[[Path], object]) -> bool:
        """Download a file to `path`, from its address or from any of its mirrors.

        `check` must raise `InputError` for a file that is not the data.
        Returns whether `path` changed. One that is the same is left untouched, so nothing is rebuilt for it.
        """
        partial = path.with_name(f".partial-{path.name}")  # readers pass over hidden files
        version = partial.with_name(f"{partial.name}.version")
        path.parent.mkdir(parents=True, exist_ok=True)

        def download(url: str) -> None:
            self._continue(url, partial, version)
            try:
                check(partial)
            except InputError as error:
                partial.unlink()
                raise _BadCopyError(f"what it sent {error.fault}") from error

        self._retrying(download, [urls] if isinstance(urls, str) else list(urls))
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
        with self.get(url, headers=headers, stream=True, timeout=(CONNECT_TIMEOUT, TIMEOUT)) as response:
            if response.status_code == 416:  # nothing was left
                return
            response.raise_for_status()
            with partial.open("ab" if response.status_code == 206 else "wb") as file:
                version.write_text(response.headers.get("ETag") or response.headers.get("Last-Modified", ""))
                for block in response.iter_content(2**16):
                    file.write(block)

    def _retrying(self, action: Callable[[str], Result], urls: list[str]) -> Result:
        """Try every address once before each pause, and drop those whose fault will not pass."""
        bad_copies: Counter[str] = Counter()
        for pause in (*PAUSES, None):
            for url in sorted(urls, key=lambda url: self._failures[_server(url)]):
                try:
                    result = action(url)
                except requests.RequestException as error:
                    failure = error
                    self._failures[_server(url)] += 1
                    bad_copies[url] += isinstance(error, _BadCopyError)
                    is_lasting = _status(error) not in (None, *_PASSING_STATUS) or isinstance(error, ValueError)
                    if is_lasting or bad_copies[url] == MOST_BAD_COPIES:
                        urls = [other for other in urls if other != url]
                else:
                    del self._failures[_server(url)]
                    return result
            if pause is None or not urls:
                break
            log.info("%s: %s; trying again in %g s", url, _cause(failure), pause)
            time.sleep(pause)
        raise _refusal(url, failure) from failure


def _server(url: str) -> str:
    return urlsplit(url).netloc


def _status(error: requests.RequestException) -> int | None:
    return None if error.response is None else error.response.status_code


def _cause(error: requests.RequestException) -> str:
    if status := _status(error):
        return f"status {status}"
    if isinstance(error, requests.ConnectionError | requests.Timeout) and not isinstance(error, SSLError):
        return "the server cannot be reached, or the connection broke"
    return str(error)


def _refusal(url: str, error: requests.RequestException) -> InputError:
    """Turn the last failure into a message whose remedy suits its cause."""
    status = _status(error)
    if status in (404, 410):
        return NotFoundError(url, "is not on the server", "Check the product's address in the settings")
    if status in (401, 403):
        remedy = "The server refuses access: check the address, and any login or proxy that it needs"
    elif isinstance(error, _BadCopyError):
        remedy = "The server's copy is faulty: check the address, or try again when it has been mended"
    elif isinstance(error, ValueError):  # as requests' errors for a malformed address are
        remedy = "Check the product's address in the settings"
    else:
        remedy = "Try again later, or from a machine with internet access; what has arrived is kept"
    return InputError(url, f"could not be fetched ({_cause(error)})", remedy)
