"""One interface to SQLite and PostgreSQL: connections, transactions, locks and bulk inserts."""

import fcntl
import threading
import time
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from functools import cache
from itertools import chain
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql, sqlite

from calibrant.errors import Invalid, Unavailable

# Dead peers are noticed within a minute. A URL's own parameters win.
_POSTGRES_OPTIONS = {
    "connect_timeout": "5",
    "keepalives_idle": "15",
    "keepalives_interval": "5",
    "keepalives_count": "4",
    "tcp_user_timeout": "45000",
    "client_encoding": "utf8",
    "application_name": "calibrant",
}
# secure_delete overwrites what is erased.
_SQLITE_SETUP = ("PRAGMA synchronous = FULL", "PRAGMA secure_delete = ON", "PRAGMA journal_size_limit = 67108864")
# Every large query here has an index. The log outgrows its statistics, and the planner would then read all of it.
_POSTGRES_SETUP = ("SET enable_seqscan = off", "SET jit = off", "SET max_parallel_workers_per_gather = 0")
_SQLITE_ROWS_AT_ONCE = 100


class Refused(Unavailable):
    """The database is there, and will not take this statement."""


class Database:
    """Connections commit each statement by themselves, except inside `transaction`."""

    def __init__(self, url: str) -> None:
        self._url = url
        self._thread = threading.local()
        parsed = _parse(url)
        self.is_sqlite = parsed.drivername == "sqlite"
        self.path = Path(parsed.database or "") if self.is_sqlite else None
        self.name = parsed.set(query={}).render_as_string(hide_password=True).replace("+psycopg", "")
        self._engine = sa.create_engine(
            parsed,
            isolation_level="AUTOCOMMIT",
            skip_autocommit_rollback=True,
            hide_parameters=True,
            max_overflow=10,
            pool_timeout=10,
            connect_args={"cached_statements": 300, "timeout": 10} if self.is_sqlite else {},
        )
        sa.event.listen(self._engine, "connect", self._set_up)

    def _set_up(self, driver: Any, _: object) -> None:
        for statement in _SQLITE_SETUP if self.is_sqlite else _POSTGRES_SETUP:
            driver.execute(statement)

    def __reduce__(self) -> tuple[type["Database"], tuple[str]]:
        return Database, (self._url,)

    def close(self) -> None:
        self._engine.dispose()

    @contextmanager
    def connect(self, *, keep: bool = False) -> Iterator[sa.Connection]:
        """A connection whose failures are raised as Unavailable, or Refused. With `keep`, this thread's own."""
        driver: Any = self._engine.dialect.dbapi
        connection = self._thread.__dict__.pop("connection", None) if keep else None
        try:
            connection = connection or self._engine.connect()
            yield connection
            if keep:
                self._thread.connection = connection
                connection = None  # So that it is not closed below.
        except (sa.exc.DBAPIError, sa.exc.TimeoutError, driver.Error) as error:
            cause = getattr(error, "orig", error)
            # The first line alone: later ones may quote a row.
            message = str(cause).partition("\n")[0]
            if not isinstance(cause, driver.OperationalError | driver.InterfaceError | sa.exc.TimeoutError):
                remedy = "check its grants and schema"
                raise Refused(f"the database {self.name} refused a statement ({message}); {remedy}") from None
            if connection and not connection.invalidated:
                connection.invalidate()
            raise Unavailable(f"cannot use the database {self.name} ({message}); check that it is up") from None
        finally:
            if connection:
                connection.close()

    @contextmanager
    def transaction(self, lock: str) -> Iterator[sa.Connection]:
        """A transaction that no other with the same `lock` overlaps, on any machine."""
        with self.turn(), self.connect() as connection:
            connection.exec_driver_sql("BEGIN IMMEDIATE" if self.is_sqlite else "BEGIN")
            try:
                if not self.is_sqlite:
                    # The timeout frees the lock if its holder freezes.
                    patience = sa.func.set_config("idle_in_transaction_session_timeout", "60s", sa.true())
                    key = sa.cast(zlib.crc32(f"calibrant {lock}".encode()), sa.BigInteger)
                    connection.execute(sa.select(patience, sa.func.pg_advisory_xact_lock(key)))
                yield connection
                connection.exec_driver_sql("COMMIT")
            except BaseException:
                with suppress(sa.exc.SQLAlchemyError):
                    connection.exec_driver_sql("ROLLBACK")
                raise

    @contextmanager
    def turn(self) -> Iterator[None]:
        """Wait for SQLite's one writer. The kernel wakes the next at once, where SQLite would sleep and poll."""
        if self.path is None:
            yield
            return
        # Each thread opens the file for itself, since a lock belongs to an open file.
        file = getattr(self._thread, "turn", None)
        if not file:
            try:
                file = self.path.with_name(f"{self.path.name}-turn").open("ab", buffering=0)
            except OSError as error:
                raise Unavailable(f"cannot write beside {self.path} ({error.strerror}); check the folder") from None
            self._thread.turn = file
        fcntl.flock(file, fcntl.LOCK_EX)
        try:
            yield
        finally:
            fcntl.flock(file, fcntl.LOCK_UN)

    def now(self, connection: sa.Connection) -> float:
        """The one clock that all replicas share."""
        if self.is_sqlite:
            return time.time()
        seconds = sa.extract("epoch", sa.func.clock_timestamp())
        return float(connection.execute(sa.select(seconds)).scalar_one())

    def among(self, column: sa.ColumnElement[Any], values: Iterable[str]) -> sa.ColumnElement[bool]:
        """IN, which PostgreSQL takes faster as one array."""
        if self.is_sqlite:
            return column.in_(list(values))
        return column == sa.any_(sa.literal(list(values), postgresql.ARRAY(sa.Text)))

    def upsert(self, table: sa.Table) -> sqlite.Insert | postgresql.Insert:
        return sqlite.insert(table) if self.is_sqlite else postgresql.insert(table)

    def append(self, connection: sa.Connection, table: str, rows: Sequence[Any]) -> None:
        """Insert named tuples in few steps: each step must win the interpreter back from a busy event loop."""
        if not rows:
            return
        driver: Any = connection.connection.driver_connection
        columns = rows[0]._fields
        if self.is_sqlite:
            # One statement is atomic by itself, and several need a transaction.
            own_transaction = len(rows) > _SQLITE_ROWS_AT_ONCE and not driver.in_transaction
            if own_transaction:
                driver.execute("BEGIN IMMEDIATE")
            with driver if own_transaction else nullcontext():
                for start in range(0, len(rows), _SQLITE_ROWS_AT_ONCE):
                    part = rows[start : start + _SQLITE_ROWS_AT_ONCE]
                    values = list(chain.from_iterable(part))
                    driver.execute(_insert(table, columns, len(part)), values)
        else:
            with driver.cursor().copy(f"COPY {table} ({', '.join(columns)}) FROM STDIN") as copy:
                for row in rows:
                    copy.write_row(row)


@cache
def _insert(table: str, columns: tuple[str, ...], rows: int) -> str:
    names = ", ".join(columns)
    marks = ", ".join("?" for _ in columns)
    values = ", ".join(f"({marks})" for _ in range(rows))
    return f"INSERT INTO {table} ({names}) VALUES {values}"


def _parse(url: str) -> sa.URL:
    with suppress(sa.exc.ArgumentError, ValueError):
        parsed = sa.make_url(url.strip())
        backend = parsed.get_backend_name()
        if backend in ("postgres", "postgresql") and "@" not in (parsed.host or ""):
            return parsed.set(drivername="postgresql+psycopg", query={**_POSTGRES_OPTIONS, **parsed.query})
        if backend == "sqlite" and parsed.database not in (None, "", ":memory:"):
            return parsed.set(drivername="sqlite")
    raise Invalid.at(
        (),
        "the database URL must be postgresql://user:password@host/name (with any @ in the password written %40) "
        "or sqlite:///path/to/file",
    )
