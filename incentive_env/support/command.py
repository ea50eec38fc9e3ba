"""How a command ends: a user's mistake gets one line, and a fault of the program's gets its traceback."""

import io
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import typer

INTERRUPTED = 130  # the status that shells give to Ctrl-C


class UserError(ValueError):
    """Something for the user to put right. It ends a command with one line on standard error, and status 2."""


@contextmanager
def checking_input() -> Iterator[None]:
    """Marks where a command reads and checks what it was given. Only there is a `ValueError` the user's mistake."""
    try:
        yield
    except ValueError as error:
        raise UserError(str(error)) from error


def is_interrupt(error: BaseException | None) -> bool:
    """Whether Ctrl-C is behind `error`. A library that is stopped midway may raise its own error as it cleans up."""
    return error is not None and (isinstance(error, KeyboardInterrupt) or is_interrupt(error.__context__))


def run_command(app: typer.Typer, arguments: list[str], name: str) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # It may be cp1252 or ASCII, and users' text is anything.
    try:
        status = app(arguments, prog_name=name, standalone_mode=False)
    except (Exception, KeyboardInterrupt) as error:
        if is_interrupt(error):
            sys.exit(INTERRUPTED)
        if hasattr(error, "format_message"):  # A usage error, whose class Typer does not export.
            message = error.format_message()
        elif isinstance(error, OSError) and error.filename:
            message = f"{error.filename}: {error.strerror}"
        elif isinstance(error, UserError | OSError | MemoryError):
            message = str(error) or "out of memory"
        else:
            raise
        print(f"{name}:", " ".join(message.splitlines()), file=sys.stderr)
        status = 2
    if status:
        sys.exit(status)
