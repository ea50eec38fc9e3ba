"""How both commands end."""

import sys

import typer


def run_command(app: typer.Typer, arguments: list[str], name: str) -> None:
    """Run a command. A mistake ends it with one line on standard error and status 2."""
    try:
        status = app(arguments, prog_name=name, standalone_mode=False)
    except (KeyboardInterrupt, typer.Abort):
        status = 130
    except Exception as error:
        if hasattr(error, "format_message"):  # A usage error, whose class Typer does not export.
            message = error.format_message()
        elif isinstance(error, OSError) and error.filename:
            message = f"{error.filename}: {error.strerror}"
        elif isinstance(error, ValueError | OSError | MemoryError):
            message = str(error) or "out of memory"
        else:
            raise
        print(f"{name}:", " ".join(message.splitlines()), file=sys.stderr)
        status = 2
    if status:
        sys.exit(status)
