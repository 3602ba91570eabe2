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
    def __init__(self, following=None):
        self._primary = following

    def __enter__(self):
        initdb = tool("initdb")
        self.folder, self.port = Path(tempfile.mkdtemp(prefix="calibrant-postgres-")), free_port()
        # It will not run as root.
        self.as_owner = {"cwd": self.folder} | ({"user": "nobody"} if os.geteuid() == 0 else {})
        if "user" in self.as_owner:
            shutil.chown(self.folder, "nobody")
        options = ["-D", "data", "-U", "tester", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync"]
        command = [initdb, *options]
        if self._primary:
            command = [
                tool("pg_basebackup"),
                "-D",
                "data",
                "-R",
                "-N",
                "-c",
                "fast",
                "-d",
                self._primary.url("postgres"),
            ]
        subprocess.run(command, check=True, capture_output=True, **self.as_owner)
        return self.start()

    def __exit__(self, *_):
        self.crash()
        shutil.rmtree(self.folder)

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
        self._process = psutil.Popen([tool("postgres"), *options], stderr=subprocess.DEVNULL, **self.as_owner)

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

    def demote(self, to_follow):
        """A fast shutdown sends the standby all that was committed."""
        self._process.send_signal(signal.SIGINT)
        self._process.wait()
        (self.folder / "data/standby.signal").touch()
        with (self.folder / "data/postgresql.auto.conf").open("a") as settings:
            settings.write(f"primary_conninfo = '{to_follow.url('postgres')}'\n")
        self.start()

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
