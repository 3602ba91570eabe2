"""Run the command in a process of its own that has its imports already, which would take seconds each time.

Tests of installing, of several workers and of memory start a new interpreter instead.
"""

import multiprocessing
import os
import sys
from pathlib import Path

_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload(["__main__", "tests.support.preloaded"])


class Fork:
    """The part of `subprocess.Popen` that tests use. Output is added to the files `stdout` and `stderr`."""

    def __init__(self, words, env, cwd, stdout, stderr):
        self._process = _FORKS.Process(target=_run, args=(words, env, cwd or Path.cwd(), stdout, stderr))
        self._process.start()
        self.pid = self._process.pid
        self.terminate = self._process.terminate
        self.kill = self._process.kill

    def poll(self):
        return self._process.exitcode

    def wait(self, timeout=None):
        self._process.join(timeout)
        assert self.poll() is not None, "it never ended"
        return self.poll()


def _run(words, env, cwd, stdout, stderr):
    from calibrant.cli.main import main

    os.setsid()
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    for descriptor, path in enumerate((stdout, stderr), 1):
        os.dup2(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND), descriptor)
    sys.argv = ["calibrant", *words]
    main()
