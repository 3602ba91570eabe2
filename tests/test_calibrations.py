"""Uploading, keeping and swapping calibrations."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from calibrant.calibration.file import read_file
from calibrant.errors import Invalid
from tests.support.service import Service, eventually
from tests.support.upstream import IMPORTED, REQUEST


@pytest.fixture(scope="module")
def service(module_upstream, tmp_path_factory, new_database):
    with Service(module_upstream.url, tmp_path_factory.mktemp("swap") / "data", database_url=new_database()) as running:
        yield running


def in_force(service):
    return service.decide(REQUEST)["x_calibrant"]["calibration"]


def test_upload_store_activate_and_roll_back(service):
    content = b'\xef\xbb\xbf{"temperatures": {"default": 2},\r\n "fitted_on": 500.0, "auto_threshold": 0.8}'
    first = service.upload(content)
    stored = service.post("/admin/calibrations?activate=false", files={"file": json.dumps(IMPORTED)}).json()
    assert (stored["active"], in_force(service)) == (False, first)
    assert service.post(f"/admin/calibrations/{stored['id']}/activate").ok
    assert in_force(service) == service.metric("active_calibration") == stored["id"]
    service.post(f"/admin/calibrations/{first}/activate")
    assert (
        service.get("/admin/calibrations/active").content
        == service.get(f"/admin/calibrations/{first}").content
        == content
    )
    history = service.get("/admin/calibrations").json()
    assert [(each["id"], each["active"]) for each in history["calibrations"][:2]] == [
        (stored["id"], False),
        (first, True),
    ]
    assert service.post("/admin/calibrations/99999/activate").status_code == 404


@pytest.mark.parametrize(
    ("content", "place"),
    [
        ('{"conformal": {}}', ["temperatures"]),
        ('{"temperatures": {}}', ["temperatures"]),
        ('{"temperatures": {"default": 1}, "conformel": {}}', ["conformel"]),
        ('{"temperatures": {"choise:en": 1}}', ["temperatures", "choise:en"]),
        ('{"temperatures": {"default": 0}}', ["temperatures", "default"]),
        ('{"temperatures": {"default": NaN}}', ["temperatures", "default"]),
        ('{"temperatures": {"default": true}}', ["temperatures", "default"]),
        ('{"temperatures": {"noul": 1, "Noul": 2}}', ["temperatures"]),
        ('{"temperatures": {"noul": 1}, "conformal": {"noul": {"90": 0.5}}}', ["conformal", "noul", "90"]),
        ('{"temperatures": {"noul": 1}, "conformal": {"noul": {"0.9": 1.5}}}', ["conformal", "noul", "0.9"]),
        ('{"temperatures": {"noul": 1}, "conformal": {"noul": {"0.9": 0.5, "0.8": 0.6}}}', ["conformal", "noul"]),
        ('{"temperatures": {"noul": 1}, "calibrant": {"format": 3}}', ["calibrant"]),
        ('{"temperatures": {"noul": 1, "noul": 2}}', ["body"]),
        ("temperatures", ["body"]),
    ],
)
def test_a_bad_file_is_refused_by_place_and_the_active_one_stays(service, content, place):
    active = service.upload(IMPORTED)
    reply = service.post("/admin/calibrations", data=content)
    assert (reply.status_code, reply.json()["detail"][0]["loc"]) == (422, place)
    assert in_force(service) == active


def test_a_newer_format_says_to_upgrade():
    with pytest.raises(Invalid, match="upgrade Calibrant"):
        read_file(b'{"temperatures": {"noul": 1}, "calibrant": {"format": 3}}')


def test_no_reply_mixes_two_calibrations_under_load(service):
    temperatures = {service.upload({"temperatures": {"default": each}}): each for each in (1, 2)}
    with ThreadPoolExecutor(1) as thread:
        load = thread.submit(service.decide_all, [REQUEST] * 600)
        while not load.done():
            for number in temperatures:
                service.post(f"/admin/calibrations/{number}/activate")
    used = set()
    for reply in load.result():
        used.add(temperature := temperatures[reply["x_calibrant"]["calibration"]])
        team, yes = reply["answers"]["team"]["probabilities"], reply["answers"]["refund"]["noul"]
        assert (team["billing"] / team["sales"], yes / (1 - yes)) == pytest.approx(
            (7 ** (1 / temperature), 9 ** (1 / temperature))
        )
    assert used == {1, 2}


def test_a_restart_never_undoes_an_upload(serve, tmp_path):
    (file := tmp_path / "calibration.json").write_text(json.dumps(IMPORTED))
    service = serve(calibration=file)
    assert in_force(service) == 1
    service.upload({"temperatures": {"default": 3}})
    service.stop()
    assert in_force(service.start()) == 2
    assert "calibration 2 stays active" in service.log


def test_four_workers_start_on_an_empty_database_and_agree(serve, new_database):
    service = serve(workers=4, database_url=new_database())
    service.upload(IMPORTED)
    eventually(lambda: service.log.count("calibration 1 is active") == 4, 90)
    with ThreadPoolExecutor(8) as threads:
        replies = list(threads.map(lambda _: service.decide(REQUEST, headers={"Connection": "close"}), range(200)))
    assert {reply["x_calibrant"]["calibration"] for reply in replies} == {1}
    assert [service.metric("decisions_total"), service.metric("active_calibration")] == [200, 1]
