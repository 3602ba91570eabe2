"""Segments: their own thresholds and alarms under one scaling, and what many of them cost."""

import json
from collections import Counter
from dataclasses import replace
from random import Random

import numpy as np
import pytest

import calibrant
from calibrant.calibration.lookup import read_calibrator
from calibrant.deciding.case import Case, Given
from calibrant.deciding.decide import decide
from calibrant.deciding.dispatch import Dispatcher
from calibrant.evidence.collect import collect
from calibrant.fitting import segments, trust
from calibrant.fitting.fit import fit
from calibrant.promises.asks import Ask, Asks, read_wishes
from calibrant.promises.coverage import Coverage
from calibrant.promises.error import ErrorBound
from calibrant.stats.arrays import pick
from calibrant.wire.answers import Answer
from tests.support.life import USUAL, WORSE
from tests.support.service import eventually
from tests.support.shared import shared_rows
from tests.support.upstream import labels_for, replaying
from tests.support.worlds import fitted, population, seeded

pytestmark = pytest.mark.filterwarnings("ignore::calibrant.Notice")
ASKS = {"coverage": 0.9, "max_error": 0.1}
EASY = replace(USUAL, segment="easy")
HARD = replace(USUAL, noise=3, segment="hard")


@pytest.fixture(autouse=True)
def without_probes(monkeypatch):
    monkeypatch.setattr(trust, "ITEMS_FOR_PROBE", 10**9)


def truth_about(world, calibrator):
    """Its coverage, and the error of what is automated."""
    route = calibrator.route(world.traffic())
    calibrated, true = population(world, seeded(), route, *world.draw(seeded(9), 20_000))
    sets, automated, _ = route.decide(calibrated, Ask(Coverage, 0.9), Ask(ErrorBound, 0.1))
    return (sets * true).sum(axis=1).mean(), 1 - pick(true, calibrated.top)[automated].mean() if automated.any() else 0


def treatment(service, world):
    reply = service.decide(replaying(world.rows(seeded(), 1)[0], segment=world.segment, **ASKS))
    return reply["x_calibrant"]["answers"]["q"]


def send(service, rows):
    return service.decide_all(replaying(row, reference=row["id"], segment=row.get("segment"), **ASKS) for row in rows)


def mixed(*parts):
    rows = [row for part in parts for row in part]
    return [rows[at] for at in seeded().permutation(len(rows))]


def test_each_keeps_its_promises_and_the_harder_one_would_not_under_shared_thresholds(monkeypatch):
    def hard_tenant():
        fits = [fitted(EASY.answers(seeded(seed), 700) + HARD.answers(seeded(seed), 700)) for seed in range(20)]
        coverage, error = np.transpose([truth_about(HARD, each) for each in fits])
        return coverage.mean(), (error > 0.1).mean()

    coverage, broken = hard_tenant()
    assert (coverage >= 0.895, broken <= 0.1) == (True, True)
    monkeypatch.setattr(segments, "ITEMS_FOR_SEGMENT", 10**9)
    coverage, broken = hard_tenant()
    assert (coverage < 0.88, broken > 0.5) == (True, True)


def test_the_rest_is_fitted_on_its_own_labels_or_else_with_the_hardest_segment():
    small = [each for at in range(40) for each in replace(HARD, segment=f"s{at}").answers(seeded(at), 20)]
    calibrator = fitted(EASY.answers(seeded(), 3000) + small)
    scopes = {name: group.scope for name, group in calibrator.groups.items()}
    assert scopes == {"q:en": "question_language", "q:en/easy": "segment"}
    newcomer = replace(HARD, segment="new")
    assert truth_about(newcomer, calibrator)[0] > 0.88
    assert truth_about(newcomer, fitted(EASY.answers(seeded(), 3000) + HARD.answers(seeded(), 800)))[0] > 0.88


def test_a_few_labels_of_a_hard_tenant_are_never_swamped_by_anothers():
    hard = replace(WORSE, segment="hard")
    fits = [fitted(EASY.answers(seeded(seed), 1000) + hard.answers(seeded(seed), 45)) for seed in range(12)]
    coverage, error = np.transpose([truth_about(hard, each) for each in fits])
    assert (coverage.mean() > 0.88, error.max() <= 0.1) == (True, True)


def test_xsids_languages_as_segments_each_keep_their_promises():
    rows = [row | {"segment": row["lang"], "lang": "und"} for row in shared_rows("minilm-xsid")]
    first = set(seeded().permutation(sorted({row["item"] for row in rows}))[:400])
    calibration = calibrant.fit([row for row in rows if row["item"] in first], no_text=True)
    for language in {row["segment"] for row in rows}:
        report = calibrant.report([row for row in rows if row["item"] not in first], calibration, segment=language)
        kept = [each for group in report.groups for each in group.promises if each.option is None]
        assert {each.promise for each in kept} == {"coverage", "max_error"}
        assert all(each.interval[0] <= each.allowed + 0.02 for each in kept), language


def test_segments_that_share_an_array_get_what_each_would_alone():
    noul = replace(USUAL, kind="noul", width=2)
    worlds = [replace(noul, noise=1 + at, segment=segment) for at, segment in enumerate(("a", "b", None))]
    calibrator = fitted([each for world in worlds for each in world.answers(seeded(), 900)])
    request = {"questions": {"q": noul.asked}}
    asks = read_wishes(ASKS | {"recall": {"q": {"yes": 0.95}}}).asks(request)
    cases = [
        Case(noul.model, "en", 0, asks, [Given("q", Answer(noul.question, each.raw, each.top))], {}, None, segment)
        for each in noul.answers(seeded(1), 60)
        for segment in ("a", "b", "unknown")
    ]
    together = decide(calibrator, cases)
    assert together == [decide(calibrator, [case])[0] for case in cases]
    assert len({(served.group, served.automate) for (served,) in together}) == 6


def test_ten_thousand_segments_swell_neither_the_file_nor_the_dispatcher():
    answers = USUAL.answers(seeded(), 10_000)
    named = [each._replace(traffic=each.traffic._replace(segment=f"t{at}")) for at, each in enumerate(answers)]
    content = fit(collect(named)).file.to_bytes()
    assert content == fit(collect(answers)).file.to_bytes()

    calibrator = read_calibrator(content)
    dispatcher = Dispatcher(0.05, Random(0))
    given = [Given("q", Answer(USUAL.question, answers[0].raw, answers[0].top))]
    cases = [Case(USUAL.model, "en", 0, Asks(), given, {}, None, f"t{at % 10_000}") for at in range(30_000)]
    runs = {dispatcher.dispatch(case, own, {}).run for case, own in zip(cases, decide(calibrator, cases), strict=True)}
    assert (len(runs), len(dispatcher._totals), len(calibrator._by_traffic)) == (1, 1, 1)
    assert len(dispatcher._sightings) < 2500


def test_only_so_many_get_thresholds_of_their_own(monkeypatch):
    monkeypatch.setattr(segments, "MOST_SEGMENTS", 2)
    sizes = {"a": 160, "b": 300, "c": 200}
    answers = [
        each for name, size in sizes.items() for each in replace(USUAL, segment=name).answers(seeded(size), size)
    ]
    assert list(fitted(answers).groups) == ["q:en", "q:en/b", "q:en/c"]


def test_a_segment_is_logged_filtered_and_exported_and_is_never_a_label_of_a_metric(serve, new_database, upstream):
    service = serve(database_url=new_database())
    name = "Müller & <Söhne>"
    rows = USUAL.rows(seeded(), 30)
    for row in rows[:10]:
        service.decide(replaying(row, reference=row["id"]), headers={"Calibrant-Segment": name.encode()})
    service.decide_all(replaying(row, reference=row["id"], segment=7) for row in rows[10:25])
    service.decide_all(replaying(row, reference=row["id"], segment=" ") for row in rows[25:])
    service.label(labels_for(rows))
    assert not any(b"segment" in each.body or "calibrant-segment" in each.headers for each in upstream.received)

    listed = service.get("/admin/decisions", params={"segment": name}).json()["decisions"]
    assert [each["segment"] for each in listed] == [name] * 10
    assert "&lt;Söhne&gt;" in service.get(f"/ui/decisions/{listed[0]['id']}").text
    assert service.get("/admin/report", params={"segment": "7"}).json()["overall"]["n"] == 15
    assert json.loads(service.cli("report", "--segment", name, "--json").stdout)["overall"]["n"] == 10
    exported = [json.loads(line) for line in service.cli("export").stdout.splitlines()]
    assert Counter(row.get("segment") for row in exported) == {name: 10, "7": 15, None: 5}
    assert len(service.cli("export", "--segment", "7").stdout.splitlines()) == 15
    assert "Müller" not in service.get("/metrics").text


def test_one_that_fails_is_suspended_alone_and_never_falls_back_on_the_others(serve):
    service = serve(audit_rate=0.5)
    other = replace(USUAL, segment="other")
    service.upload(calibrant.fit(EASY.rows(seeded(50), 1000) + other.rows(seeded(51), 1000)).content)
    assert treatment(service, other) | {"note": None} == {"group": "q:en/other", "scope": "segment", "note": None}
    assert treatment(service, HARD)["scope"] == "question_language"

    rows = mixed(EASY.rows(seeded(1), 400), replace(WORSE, noise=12, segment="other").rows(seeded(2), 140))
    replies = send(service, rows)
    handled = [row for row, reply in zip(rows, replies, strict=True) if not reply["answers"]["q"]["automate"]]
    service.label(labels_for(handled), "")
    eventually(lambda: service.metric("suspended", group="q:en/other"))
    assert eventually(lambda: service.metric("observed_coverage", group="q:en/easy")) > 0.82
    assert service.metric("suspended", group="q:en/easy") == service.metric("suspended", group="q:en") == 0

    assert service.recalibrate(activate="if-better")["activated"]
    eventually(lambda: service.metric("active_calibration") == 2)
    assert treatment(service, other)["scope"] == "segment"
    calibrator = read_calibrator(service.get("/admin/calibrations/active").content)
    assert calibrator.groups["q:en/other"].threshold_for(Ask(ErrorBound, 0.1)) is None

    service.post("/admin/suspensions", json={"group": "q:en/easy"})
    assert [treatment(service, world).get("note") == "suspended" for world in (EASY, other, HARD)] == [
        True,
        False,
        False,
    ]


def test_a_job_gives_a_segment_its_own_promises_although_another_sends_no_labels(serve):
    service = serve()
    hard = HARD.rows(seeded(1), 300)
    send(service, mixed(hard, EASY.rows(seeded(2), 400)))
    assert service.label(labels_for(hard), "")["counted"]["answers"] > 270
    assert service.recalibrate(activate="if-better")["activated"]
    assert eventually(lambda: treatment(service, HARD)["scope"]) == "segment"

    easy = EASY.rows(seeded(3), 200)
    send(service, easy)
    service.label(labels_for(easy), "")
    assert "gives more of its segments promises" in service.recalibrate(activate="if-better")["reason"]


def test_a_job_ends_borrowed_thresholds_and_spares_a_segment_that_sends_no_labels(serve):
    service = serve(audit_rate=1)
    quiet = replace(USUAL, segment="quiet")
    service.upload(calibrant.fit(EASY.rows(seeded(52), 200) + quiet.rows(seeded(53), 200)).content)
    rows = EASY.rows(seeded(1), 250)
    unlabelled = quiet.rows(seeded(2), 200)
    send(service, mixed(rows, unlabelled))
    service.label(labels_for(rows), "")
    job = service.recalibrate(activate="if-better")
    assert (job["activated"], "would lose the promises of q:en/quiet" in job["reason"]) == (False, True)

    newcomer = replace(USUAL, segment="new").rows(seeded(3), 40)
    send(service, newcomer)
    service.label(labels_for(unlabelled + newcomer), "")
    assert service.recalibrate(activate="if-better")["activated"]
    rest = read_calibrator(service.get("/admin/calibrations/active").content).groups["q:en"]
    assert (rest.is_borrowed, rest.items < 60) == (False, True)


def test_a_declared_sample_is_held_against_its_own_segments_traffic(serve):
    service = serve()
    rows = EASY.rows(seeded(1), 600)
    send(service, mixed(rows, replace(USUAL, sharpness=0.3, segment="unsure").rows(seeded(2), 600)))
    service.label(labels_for(rows[::3]))
    assert service.recalibrate()["status"] == "succeeded"
