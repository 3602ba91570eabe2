"""A PostgreSQL server of the tests' own, on loopback."""

import os
import secrets
import shutil
import signal
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path

import psutil
import psycopg

from tests.support.service import eventually, free_port
from tests.support.shared import need


def tool(name):
    debian = sorted(Path("/usr/lib/postgresql").glob(f"*/bin/{name}"))
    return need(debian[-1] if debian else shutil.which(name), "PostgreSQL")


class Postgres:
    def __enter__(self):
        initdb = tool("initdb")
        self._folder, self.port = Path(tempfile.mkdtemp(prefix="calibrant-postgres-")), free_port()
        # It will not run as root.
        self._as = {"cwd": self._folder} | ({"user": "nobody"} if os.geteuid() == 0 else {})
        if "user" in self._as:
            shutil.chown(self._folder, "nobody")
        options = ["-D", "data", "-U", "tester", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync"]
        subprocess.run([initdb, *options], check=True, capture_output=True, **self._as)
        return self.start()

    def __exit__(self, *_):
        self.crash()
        shutil.rmtree(self._folder)

    def start(self):
        options = [
            "-D",
            "data",
            "-p",
            str(self.port),
            "-h",
            "127.0.0.1",
            "-k",
            "",
            "-c",
            "dynamic_shared_memory_type=mmap",
        ]
        self._process = psutil.Popen([tool("postgres"), *options], stderr=subprocess.DEVNULL, **self._as)

        self.pid = self._process.pid

        def answers():
            with suppress(psycopg.OperationalError):
                return self.run(self.url("postgres"), "SELECT 1")

        eventually(answers)
        return self

    def url(self, name):
        return f"postgresql://tester:db-secret@127.0.0.1:{self.port}/{name}"

    def new_database(self):
        name = f"test_{secrets.token_hex(6)}"
        self.run(self.url("postgres"), f"CREATE DATABASE {name}")
        return self.url(name)

    @staticmethod
    def run(url, statement):
        with psycopg.connect(url, autocommit=True) as connection:
            cursor = connection.execute(statement)
            return cursor.fetchall() if cursor.description else None

    def freeze(self):
        self._signal(signal.SIGSTOP)

    def thaw(self):
        self._signal(signal.SIGCONT)

    def crash(self):
        self.freeze()
        everyone = self._signal(signal.SIGKILL)
        self._process.wait()
        eventually(lambda: not any(map(_is_alive, everyone)))

    def _signal(self, number):
        everyone = []
        with suppress(psutil.NoSuchProcess):
            everyone = [self._process, *self._process.children()]
        for process in everyone:
            with suppress(psutil.NoSuchProcess):
                process.send_signal(number)
        return everyone


def _is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False
