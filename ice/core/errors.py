"""The one error that users are meant to see."""

from collections.abc import Iterator
from contextlib import contextmanager


class InputError(Exception):
    """A fault that the user can mend. The command line prints it and exits with status 2."""

    def __init__(self, where: object, fault: str, remedy: str) -> None:
        super().__init__(str(where), fault, remedy)  # as arguments, so that it crosses processes whole
        self.where, self.fault, self.remedy = str(where), fault, remedy

    @property
    def reason(self) -> str:
        return f"{self.where}: {self.fault}"

    def __str__(self) -> str:
        return f"{self.reason}. {self.remedy}."


class UnreadableError(InputError):
    """A file could not be read at all. The cause may pass, so this verdict is never stored."""


@contextmanager
def reading(
    path: object, kind: str, remedy: str = "Copy or download it again", also: tuple[type[Exception], ...] = ()
) -> Iterator[None]:
    """Turn a library's failure to read `path` into an error that names it. It may `also` have types of its own."""
    failures = OSError, RuntimeError, ValueError, OverflowError, EOFError
    try:
        yield
    except failures + also as error:
        cause = getattr(error, "strerror", None) or str(error).partition("\n")[0].partition(". ")[0]
        raise UnreadableError(path, f"cannot be read as {kind} ({cause})", remedy) from error


@contextmanager
def needs_extra(extra: str, where: object) -> Iterator[None]:
    """For a block that imports an optional package."""
    try:
        yield
    except ImportError as error:
        remedy = f"Install ice with its extra, as in: pip install '.[{extra}]'"
        raise InputError(where, f"needs the package {error.name}", remedy) from error
