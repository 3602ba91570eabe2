"""Installed outside the checkout, it migrates and serves; and the demo runs."""

import re
import shlex
import shutil
import signal
import subprocess
import sys
import sysconfig
from contextlib import suppress
from pathlib import Path

import pytest
import requests
from playwright.sync_api import expect

from tests.support.service import COMMAND, environment, free_port
from tests.support.shared import ROOT, program
from tests.support.upstream import REQUEST


def run(*command, **options):
    subprocess.run(command, check=True, capture_output=True, **options)


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_copy_migrates_and_serves(serve, tmp_path, source):
    project = tmp_path / "project"
    shutil.copytree(ROOT, project, ignore=shutil.ignore_patterns(".*", "__pycache__", "calibrant-data"))
    if source == "wheel":
        run(sys.executable, "-m", "build", "--no-isolation", "--outdir", tmp_path, project)
        wanted = next(tmp_path.glob("*.whl"))
    else:
        for words in (
            ["init"],
            ["add", "."],
            ["-c", "user.name=test", "-c", "user.email=test@example.com", "commit", "-m", "test"],
        ):
            run(program("git"), *words, cwd=project)
        wanted = f"git+file://{project}"
    # Dependencies come from this environment, but not its editable link to the checkout.
    run(sys.executable, "-m", "venv", "--without-pip", tmp_path / "venv")
    packages = next((tmp_path / "venv").glob("lib/*/site-packages"))
    run(sys.executable, "-m", "pip", "install", "--no-deps", "--no-build-isolation", "--target", packages, wanted)
    (packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    shutil.rmtree(project)
    service = serve(command=[tmp_path / "venv/bin/python", "-m", "calibrant"])
    assert Path(
        subprocess.check_output(
            [tmp_path / "venv/bin/python", "-c", "import calibrant; print(calibrant.__file__)"], text=True
        )
    ).is_relative_to(packages)
    assert service.decide(REQUEST)["x_calibrant"]["decision_id"]
    assert all(service.get(path).ok for path in ("/ui", "/ui/static/review.js", "/docs"))


def test_the_demo_opens_healthy_shows_a_suspension_and_its_recovery_and_cleans_up(tmp_path, page):
    command = [*COMMAND, "demo", "--drift", "--port", str(free_port())]
    variables = environment() | {"TMPDIR": str(tmp_path)}
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=variables) as demo:

        def printed_until(words):
            printed = ""
            while words not in printed and (line := demo.stdout.readline()):
                printed += line
            return printed

        try:
            opening = printed_until("Admin token")
            # Or it would go on to break its promise before the page has loaded.
            demo.send_signal(signal.SIGSTOP)
            assert all(each in opening for each in ("synthetic", "toy", "succeeded")), opening
            page.goto(re.search(r"http\S+/ui/login\S+", opening)[0])
            expect(page.locator("h1")).to_have_text("The promise is holding")
            assert all(page.locator(f"#{name} svg").count() for name in ("automated", "error", "coverage"))
            demo.send_signal(signal.SIGCONT)

            ending = printed_until("Serving until")
            assert ("is suspended" in ending, "0 suspensions stand" in ending) == (True, True), ending
            page.reload()
            assert page.locator("#automated rect.suspended").count()
            _, url, _, body = shlex.split(re.search(r"curl .*", opening)[0])
            assert requests.post(url, body).json()["x_calibrant"]["answers"]["team"]["group"] == "team:en"
        finally:
            demo.send_signal(signal.SIGCONT)
            demo.send_signal(signal.SIGINT)
            with suppress(subprocess.TimeoutExpired):
                demo.wait(60)
            demo.kill()
    assert (demo.returncode, list(tmp_path.iterdir())) == (0, [])
