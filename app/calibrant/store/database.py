"""One interface to SQLite and PostgreSQL: connections, transactions, locks and bulk inserts."""

import re
import threading
import time
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from functools import cache
from itertools import chain
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql, sqlite

from calibrant.errors import Invalid, Unavailable
from calibrant.store.turns import Turns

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
# Nothing is set for a session, which a pooler such as PgBouncer shares with other clients.
_POSTGRES_BEGIN = (
    "BEGIN; SET LOCAL enable_seqscan = off; SET LOCAL jit = off; SET LOCAL max_parallel_workers_per_gather = 0"
)
_READ_ONLY = "25006"
_SEVERAL_HOSTS = re.compile(r"(?P<start>postgres\w*://(?:[^@/]*@)?)(?P<hosts>[^@/?]*,[^@/?]*)(?P<rest>[/?].*)")
_SQLITE_BUSY_SECONDS = 10
_CHECKPOINT_SECONDS = 0.1
_SQLITE_ROWS_AT_ONCE = 100


class Refused(Unavailable):
    """The database is there, and will not take this statement."""


class DiskFull(Unavailable):
    """SQLite has no room to write."""


class Database:
    """Of several PostgreSQL hosts it takes the one that can be written, unless it is only `for_reading`."""

    def __init__(self, url: str, for_reading: bool = False) -> None:
        self._arguments = url, for_reading
        self._thread = threading.local()
        parsed = _parse(url, "any" if for_reading else "read-write")
        self.is_sqlite = parsed.drivername == "sqlite"
        self.path = Path(parsed.database or "") if self.is_sqlite else None
        self._turns = Turns(self.path) if self.path else None
        self.name = parsed.set(query={}).render_as_string(hide_password=True).replace("+psycopg", "")
        sqlite_options = {"cached_statements": 300, "timeout": _SQLITE_BUSY_SECONDS}
        self._engine = sa.create_engine(
            parsed,
            isolation_level="AUTOCOMMIT",
            skip_autocommit_rollback=True,
            hide_parameters=True,
            max_overflow=10,
            pool_timeout=10,
            # A prepared statement belongs to a session too.
            connect_args=sqlite_options if self.is_sqlite else {"prepare_threshold": None},
        )
        if self.is_sqlite:
            sa.event.listen(self._engine, "connect", _set_up_sqlite)

    def __reduce__(self) -> tuple[type["Database"], tuple[str, bool]]:
        return Database, self._arguments

    def close(self) -> None:
        self._engine.dispose()

    @contextmanager
    def connect(self) -> Iterator[sa.Connection]:
        """For reading. Its failures are raised as Unavailable, or Refused."""
        with self.bare() as connection, nullcontext() if self.is_sqlite else _within(connection, _POSTGRES_BEGIN):
            yield connection

    @contextmanager
    def bare(self, *, keep: bool = False) -> Iterator[sa.Connection]:
        """One that commits each statement by itself. With `keep`, this thread's own."""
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
            if getattr(cause, "sqlite_errorname", None) == "SQLITE_FULL":
                raise DiskFull(f"the disk of {self.name} is full; free some space, or run `calibrant prune`") from None
            if getattr(cause, "sqlstate", None) == _READ_ONLY:
                # After a switchover, every pooled connection leads to the standby.
                self._engine.dispose()
            elif not isinstance(cause, driver.OperationalError | driver.InterfaceError | sa.exc.TimeoutError):
                remedy = "check its grants and schema"
                raise Refused(f"the database {self.name} refused a statement ({message}); {remedy}") from None
            if connection and not connection.invalidated:
                connection.invalidate()
            raise Unavailable(f"cannot use the database {self.name} ({message}); check that it is up") from None
        finally:
            if connection:
                connection.close()

    @contextmanager
    def transaction(self, lock: str, *, idle_seconds: int = 60) -> Iterator[sa.Connection]:
        """One that no other with the same `lock` overlaps, on any machine. PostgreSQL ends it if its holder freezes."""
        begin = "BEGIN IMMEDIATE" if self.is_sqlite else _POSTGRES_BEGIN
        with self.turn(), self.bare() as connection, _within(connection, begin):
            if not self.is_sqlite:
                connection.exec_driver_sql(f"SET LOCAL idle_in_transaction_session_timeout = '{idle_seconds}s'")
                self.lock(connection, lock)
            yield connection

    def lock(self, connection: sa.Connection, name: str) -> None:
        """Until the transaction ends. In SQLite, one excludes all others anyway."""
        if not self.is_sqlite:
            key = sa.cast(zlib.crc32(f"calibrant {name}".encode()), sa.BigInteger)
            connection.execute(sa.select(sa.func.pg_advisory_xact_lock(key)))

    def turn(self) -> AbstractContextManager[None]:
        return self._turns.take() if self._turns else nullcontext()

    def check_writable(self) -> None:
        """A standby answers every query, so only this shows that it is no longer the database."""
        if not self.is_sqlite:
            with self.bare() as connection:
                is_read_only = connection.exec_driver_sql("SHOW transaction_read_only").scalar() == "on"
            if is_read_only:
                self._engine.dispose()
                raise Unavailable(f"the database {self.name} is read-only; point its address at the primary")

    def empty_journal(self, patience_seconds: float) -> bool:
        """SQLite's write-ahead log keeps old pages. False if a reader has needed them all this time."""
        if not self.is_sqlite:
            return True
        deadline = time.monotonic() + patience_seconds
        while True:
            with self.turn(), self.bare() as connection:
                # Briefly, since no decision is committed meanwhile.
                connection.exec_driver_sql(f"PRAGMA busy_timeout = {_CHECKPOINT_SECONDS * 1000:.0f}")
                is_busy = connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").scalar()
                connection.exec_driver_sql(f"PRAGMA busy_timeout = {_SQLITE_BUSY_SECONDS * 1000}")
            if not is_busy or time.monotonic() > deadline:
                return not is_busy
            time.sleep(_CHECKPOINT_SECONDS)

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


@contextmanager
def _within(connection: sa.Connection, begin: str) -> Iterator[None]:
    connection.exec_driver_sql(begin)
    try:
        yield
        connection.exec_driver_sql("COMMIT")
    except BaseException:
        with suppress(sa.exc.SQLAlchemyError):
            connection.exec_driver_sql("ROLLBACK")
        raise


def _set_up_sqlite(driver: Any, _: object) -> None:
    for statement in _SQLITE_SETUP:
        driver.execute(statement)


@cache
def _insert(table: str, columns: tuple[str, ...], rows: int) -> str:
    names = ", ".join(columns)
    marks = ", ".join("?" for _ in columns)
    values = ", ".join(f"({marks})" for _ in range(rows))
    return f"INSERT INTO {table} ({names}) VALUES {values}"


def _parse(url: str, wanted_host: str) -> sa.URL:
    with suppress(sa.exc.ArgumentError, ValueError):
        # SQLAlchemy takes libpq's list of hosts only as parameters.
        if several := _SEVERAL_HOSTS.fullmatch(url.strip()):
            hostless = sa.make_url(several["start"] + several["rest"])
            parsed = hostless.update_query_dict({"host": several["hosts"].split(",")})
        else:
            parsed = sa.make_url(url.strip())
        backend = parsed.get_backend_name()
        if backend in ("postgres", "postgresql") and "@" not in (parsed.host or ""):
            options = {**_POSTGRES_OPTIONS, "target_session_attrs": wanted_host, **parsed.query}
            return parsed.set(drivername="postgresql+psycopg", query=options)
        if backend == "sqlite" and parsed.database not in (None, "", ":memory:"):
            return parsed.set(drivername="sqlite")
    raise Invalid.at(
        (),
        "the database URL must be postgresql://user:password@host/name (with any @ in the password written %40) "
        "or sqlite:///path/to/file",
    )
