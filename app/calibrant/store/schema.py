"""Create and upgrade the schema."""

from pathlib import Path
from typing import TYPE_CHECKING

import sqlalchemy as sa

from calibrant.errors import Invalid
from calibrant.settings import Storage
from calibrant.store.database import Database

if TYPE_CHECKING:
    from alembic.config import Config

# Known here so that an up-to-date database never waits for Alembic to load.
REVISION = "0006"


def open_database(storage: Storage, *, create: bool, for_reading: bool = False) -> Database:
    """The database that the settings name, upgraded. Without `create`, a missing SQLite file is an error."""
    database = Database(storage.url, for_reading)
    if database.path and not database.path.exists():
        if not create:
            raise Invalid.at((), f"there is no log at {database.path}; give the service's --data-dir or --database-url")
        database.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        database.path.touch(mode=0o600)
    migrate(database)
    return database


def migrate(database: Database) -> None:
    """Bring the schema up to date. Any number of processes may try at once: Alembic itself takes no lock."""
    with database.turn(), database.bare() as connection:
        if database.is_sqlite:  # Every time, since a restored copy has lost the setting.
            connection.exec_driver_sql("PRAGMA journal_mode = WAL")
        if _revision(connection) == REVISION:
            return
    from alembic import command, util

    with database.transaction("migration") as connection:
        try:
            command.upgrade(alembic_config(connection), "head")
        except util.CommandError:
            found = f"the database has schema {_revision(connection)}, and this Calibrant knows up to {REVISION}"
            raise Invalid.at((), f"{found}; upgrade Calibrant, or give it a database of its own") from None


def alembic_config(connection: sa.Connection) -> "Config":
    from alembic.config import Config

    package = Path(__file__).parent.parent
    in_wheel = package / "migrations"
    in_checkout = package.parent.parent / "migrations"
    folder = next(place for place in (in_wheel, in_checkout) if place.is_dir())
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(folder).replace("%", "%%"))
    return config


def _revision(connection: sa.Connection) -> str | None:
    if not sa.inspect(connection).has_table("alembic_version"):
        return None
    return connection.exec_driver_sql("SELECT version_num FROM alembic_version").scalar()
