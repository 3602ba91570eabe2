"""Run heavy work in a process of its own, at low priority, so that decisions never wait for the interpreter."""

import gc
import os
import pickle
import resource
import signal
import subprocess
import sys
import traceback
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from threading import BoundedSemaphore
from typing import TypeVar, cast

from calibrant.errors import CalibrantError, Crashed, TooLarge, Unavailable
from calibrant.telemetry import log

Result = TypeVar("Result")

_NICENESS = 10
_FREE_MEMORY = "check free memory and try again"
_at_once = BoundedSemaphore(3)
_one_upload = BoundedSemaphore(1)
_MEMORY_FOR_EACH_BYTE = 7
_LEAST_MEMORY = 448 << 20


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
        raise _why_it_ended(done.returncode)
    result = pickle.loads(done.stdout)
    if isinstance(result, Crashed):
        log.error("%s\n%s", result, *result.__notes__)
    if isinstance(result, CalibrantError):
        raise result
    return cast(Result, result)


def run_on_upload(work: Callable[[], Result], *, apart: bool, max_upload_bytes: int) -> Result:
    """As `run`, one at a time and within a bound on memory, since a file can ask for many times its size."""
    if not apart:
        return work()
    with _one_upload:
        return run(partial(_bounded, work, max(_MEMORY_FOR_EACH_BYTE * max_upload_bytes, _LEAST_MEMORY)), apart=True)


def _bounded(work: Callable[[], Result], allowance: int) -> Result:
    _, hard_limit = limits = resource.getrlimit(resource.RLIMIT_DATA)
    with suppress(ValueError, OSError):  # A tighter limit is already set.
        resource.setrlimit(resource.RLIMIT_DATA, (allowance, hard_limit))
    with suppress(MemoryError):
        return work()
    resource.setrlimit(resource.RLIMIT_DATA, limits)
    raise TooLarge(
        f"reading the file takes more than the {allowance} bytes of memory that max_upload_bytes allows; "
        "send it in parts, or raise that limit"
    )


def collect_garbage_rarely() -> None:
    """For a process of our own. Rows and decisions make millions of short-lived objects with no cycles among them."""
    gc.set_threshold(20_000)


def _why_it_ended(status: int) -> CalibrantError:
    if status == -signal.SIGKILL:
        return Unavailable(f"the work's process was killed, as happens when memory runs out; {_FREE_MEMORY}")
    if status < 0:
        return Unavailable(f"the work's process was ended by signal {-status}; try again")
    return Crashed(f"the work's process ended with status {status}; the service's log says why")


def _outcome() -> bytes:
    """The pickle of the work's result, or of an error that names what stopped it."""
    error: CalibrantError
    try:
        work = pickle.load(sys.stdin.buffer)
        return pickle.dumps(work())
    except CalibrantError as raised:
        error = raised
    except MemoryError:
        error = Unavailable(f"the work ran out of memory; {_FREE_MEMORY}")
    except OSError as raised:
        error = Unavailable(f"the work failed ({raised}); check the path, its permissions and the disk")
    except Exception as raised:
        cause = f"{type(raised).__name__}: {raised}"
        error = Crashed(f"the work failed ({cause}); this is a fault in Calibrant, so please report it with the log")
        error.add_note(traceback.format_exc())
    return pickle.dumps(error)


def _serve() -> None:
    os.nice(_NICENESS)
    collect_garbage_rarely()
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    # The outcome alone goes up the pipe: whatever a library prints goes to the log.
    with os.fdopen(os.dup(sys.stdout.fileno()), "wb") as pipe:
        os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
        outcome = _outcome()
        # The worker may have stopped meanwhile.
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)
        pipe.write(outcome)


if __name__ == "__main__":
    _serve()
