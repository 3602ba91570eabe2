"""What the fork server loads once for all the processes of `forks.py`."""

import gc
import os
from importlib import import_module

# As the command does, before NumPy is loaded.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

for module in (
    "alembic.command",
    "psycopg",
    "calibrant.cli.main",
    "calibrant.feedback.recalibration",
    "calibrant.library.fitting",
    "calibrant.library.reporting",
    "calibrant.web.app",
    "calibrant.web.server",
):
    import_module(module)
import_module("calibrant.wire.detection").detector()
gc.freeze()
