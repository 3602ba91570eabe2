"""The `calibrant` command. Each subcommand imports its own machinery, so that all of them start quickly."""

import gc
import os
import sys
import warnings
from importlib.metadata import version as installed_version
from typing import Annotated

import typer

from calibrant.cli import compare, files, log, service
from calibrant.cli.options import visible
from calibrant.errors import CalibrantError, Notice

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
for command in (service.serve, service.demo, files.fit, files.apply, files.report, compare.compare):
    app.command()(command)
for log_command in (log.recalibrate, log.export, log.prune, log.migrate):
    app.command()(log_command)


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"calibrant {installed_version('calibrant')}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Print the version.")] = False,
) -> None:
    """Calibrated probabilities, conformal sets and drift alarms in front of a decision model."""


def _show_warning(message: Warning | str, *_: object, **__: object) -> None:
    """The text alone: a user of the command has no line of code for it to point at."""
    print(visible(str(message)), file=sys.stderr)


def main() -> None:
    # The matrices here are small: more threads would only spin.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Rows make millions of short-lived objects with no cycles among them.
    gc.set_threshold(20_000)
    warnings.simplefilter("always", Notice)
    warnings.showwarning = _show_warning
    try:
        app(prog_name="calibrant")
    except CalibrantError as error:
        sys.exit("\n".join(f"error: {visible(line)}" for line in str(error).splitlines()))
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        sys.exit(f"error: {visible(place)}{error.strerror or error}; check the path, its permissions and the disk")
