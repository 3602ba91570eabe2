"""Time every route and command. Needs Linux with two cores, wrk, nginx, GNU time and PostgreSQL.

usage: python -m benchmarks.speed [PART ...]     (all but `soak` by default)
"""

import os
import shutil
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.files import files
from benchmarks.large_log import large_log
from benchmarks.reaction import reaction
from benchmarks.segments import fit_segments, with_everything
from benchmarks.serving import in_flight, limits, serving, trust, with_text
from benchmarks.soak import soak, storage
from benchmarks.switching import both_routes, compare
from benchmarks.text import text
from tests.support.postgres import Postgres

_IN_ORDER = (
    serving,
    with_text,
    with_everything,
    both_routes,
    in_flight,
    limits,
    trust,
    storage,
    files,
    fit_segments,
    compare,
    text,
    large_log,
    reaction,
    soak,
)
PARTS = {part.__name__: part for part in _IN_ORDER}


def main(names):
    if unknown := set(names) - PARTS.keys():
        sys.exit(f"no part is called {unknown.pop()}; choose among {', '.join(PARTS)}")
    if absent := [name for name in ("wrk", "nginx", "time", "taskset") if not shutil.which(name)]:
        sys.exit(f"install {' and '.join(absent)} first")
    with Postgres() as postgres:
        os.sched_setaffinity(postgres.pid, {1})
        for name in names or list(PARTS)[:-1]:
            with TemporaryDirectory() as folder:
                PARTS[name](Path(folder), postgres)


if __name__ == "__main__":
    main(sys.argv[1:])
