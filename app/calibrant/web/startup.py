"""Make ready what all workers share: the data dir, the admin token, the schema and the first calibration."""

from calibrant.errors import Invalid, Unavailable
from calibrant.settings import Settings
from calibrant.store import calibrations, reserve
from calibrant.store.schema import open_database
from calibrant.telemetry import log
from calibrant.web.auth import admin_token, token_file


def prepare(settings: Settings) -> None:
    file = None
    if settings.calibration:
        with Invalid.naming(settings.calibration):
            file = calibrations.check(settings.calibration.read_bytes(), settings.calibration.name)
    settings.data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
    admin_token(settings)
    if not settings.admin_token:
        log.info("the admin token is in %s", token_file(settings).resolve())
    try:
        database = open_database(settings, create=True)
    except Unavailable as error:
        # A worker goes on without it if the data dir shows that this database has worked before.
        log.warning("%s", error)
        return
    reserve.set_aside(settings)
    if file:
        stored = calibrations.add_if_new(database, file)
        active = calibrations.active(database).calibration_id
        if stored != active:
            log.warning(
                "%s is stored as calibration %d, and calibration %s stays active", settings.calibration, stored, active
            )
    database.close()
