"""Run heavy work in a process of its own, at low priority, so that decisions never wait for the interpreter."""

import gc
import os
import pickle
import signal
import subprocess
import sys
from collections.abc import Callable
from threading import BoundedSemaphore
from typing import TypeVar, cast

from calibrant.errors import CalibrantError, Unavailable

Result = TypeVar("Result")

_at_once = BoundedSemaphore(3)


def run(work: Callable[[], Result], *, apart: bool) -> Result:
    """Call `work`, here or `apart`. It must pickle, and it travels by pipe, so it may hold secrets."""
    if not apart:
        return work()
    environment = {name: value for name, value in os.environ.items() if name != "PROMETHEUS_MULTIPROC_DIR"}
    with _at_once:
        done = subprocess.run(
            [sys.executable, "-P", "-m", __name__],
            input=pickle.dumps(work),
            stdout=subprocess.PIPE,
            env={"OPENBLAS_NUM_THREADS": "1"} | environment,
        )
    if done.returncode:
        raise Unavailable(f"the work's process ended with status {done.returncode}; check free memory and try again")
    result = pickle.loads(done.stdout)
    if isinstance(result, CalibrantError):
        raise result
    return cast(Result, result)


def _serve() -> None:
    os.nice(10)
    gc.set_threshold(20_000)
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    try:
        result = pickle.load(sys.stdin.buffer)()
    except CalibrantError as error:
        result = error
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # The worker may have stopped meanwhile.
    pickle.dump(result, sys.stdout.buffer)


if __name__ == "__main__":
    _serve()
