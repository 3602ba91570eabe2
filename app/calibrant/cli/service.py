"""Commands that run the service."""

import os
from pathlib import Path
from typing import Annotated, Literal

from typer import Option

from calibrant.cli.options import DatabaseUrl, DataDir, Embedder


def serve(
    upstream: Annotated[str | None, Option(help="The decision model's base URL. [required]")] = None,
    host: Annotated[str | None, Option(help="The address to listen on. [default: 127.0.0.1]")] = None,
    port: Annotated[int | None, Option(help="[default: 8080]")] = None,
    workers: Annotated[int | None, Option(help="Processes; one for each core. [default: 1]")] = None,
    data_dir: DataDir = None,
    database_url: DatabaseUrl = None,
    calibration: Annotated[Path | None, Option(help="Store and activate this file, unless it was seen before.")] = None,
    log_state: Annotated[
        bool | None, Option(help="Store each request's state, for review.", show_default=False)
    ] = None,
    log_activations: Annotated[bool | None, Option(help="Store x_activations, for trust.", show_default=False)] = None,
    audit_rate: Annotated[float | None, Option(help="The share of decisions drawn for review. [default: 0.05]")] = None,
    recalibrate: Annotated[
        Literal["never", "if-better"] | None, Option(help="Recalibrate unasked as labels arrive. [default: never]")
    ] = None,
    upstream_timeout: Annotated[float | None, Option(help="Seconds to wait for an answer. [default: 120]")] = None,
    embedder: Embedder = None,
) -> None:
    """Serve calibrated decisions in front of a model.

    Each flag is also an environment variable: --data-dir is CALIBRANT_DATA_DIR.
    """
    flags = dict(locals())
    from calibrant.settings import ENV_PREFIX, Settings, load
    from calibrant.web import server

    settings = load(Settings, **flags)
    os.environ.update({ENV_PREFIX + name.upper(): str(value) for name, value in flags.items() if value is not None})
    server.serve(settings)


def demo(
    port: Annotated[int, Option(min=1, max=65535)] = 8080,
    drift: Annotated[bool, Option("--drift", help="Then break the promise, and earn it again.")] = False,
) -> None:
    """Run the real service in front of a toy model, on synthetic tickets."""
    from calibrant.demo.tour import run

    run(port, drift=drift)
