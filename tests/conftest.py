import compileall
import os
from importlib import import_module
from itertools import count

import pytest
from hypothesis import HealthCheck, settings
from threadpoolctl import threadpool_limits

from tests.support.browser import chromium, new_page
from tests.support.postgres import Postgres
from tests.support.service import Service
from tests.support.upstream import Upstream

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.register_profile("long", settings.get_profile("seeded"), derandomize=False, max_examples=20_000)
settings.load_profile(os.environ.get("HYPOTHESIS_PROFILE", "seeded"))


def pytest_configure(config):
    # With a worker on every core, further threads would only spin.
    import_module("scipy.linalg")
    threadpool_limits(1)
    # Hundreds of processes import the package. Where Python is told to write no bytecode, each would compile it.
    if not hasattr(config, "workerinput"):
        compileall.compile_dir(config.rootpath / "app", quiet=2)


def pytest_xdist_auto_num_workers():
    """One more than the cores, since many tests wait for a service."""
    return os.cpu_count() + 1


@pytest.fixture(scope="session")
def postgres():
    with Postgres() as server:
        yield server


@pytest.fixture(scope="module", params=["sqlite", "postgresql"])
def new_database(request):
    """Makes the URL of an empty database of each kind; None stands for SQLite in the data dir."""
    return request.getfixturevalue("postgres").new_database if request.param == "postgresql" else lambda: None


@pytest.fixture(scope="module")
def module_upstream():
    with Upstream() as server:
        yield server


@pytest.fixture(scope="module")
def browser():
    with chromium() as opened:
        yield opened


@pytest.fixture
def page(browser):
    with new_page(browser) as opened:
        yield opened


@pytest.fixture
def upstream(module_upstream):
    module_upstream.received.clear()
    yield module_upstream
    module_upstream.script = None


@pytest.fixture
def serve(upstream, tmp_path):
    """Starts a service with the settings given, and ends it after the test."""
    started, numbers = [], count()

    def start(wait=True, **settings):
        settings = {"upstream": upstream.url, "data_dir": tmp_path / f"data-{next(numbers)}"} | settings
        started.append(Service(**settings))
        return started[-1].start(wait)

    yield start
    for service in started:
        service.kill()
        assert "Traceback" not in service.log, service.log
