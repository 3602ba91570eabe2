"""The dashboard's pages, in a real browser. Their figures are checked against the replies that were sent."""

import json
import re
import sqlite3
from contextlib import closing

import numpy as np
import pytest
from playwright.sync_api import expect

import calibrant
from calibrant.web import auth
from tests.support import service as processes
from tests.support.browser import cut_off, new_page, sign_in
from tests.support.service import TOKEN, Service, eventually
from tests.support.upstream import IMPORTED, REQUEST, labels_for, replaying
from tests.support.worlds import World, seeded, write_rows

pytestmark = pytest.mark.filterwarnings("ignore::calibrant.Notice")
MARKUP = '<img src=x onerror="document.title=1"><b id=injected>'
WORLD = World(signal=5)
ASKS = {"coverage": 0.9, "max_error": 0.1}
AUDIT_RATE = 0.5


def work(service, rows):
    """Each answer as it was sent, with its truth and its note."""
    replies = service.decide_all(replaying(row, reference=row["id"].upper() + "-T", **ASKS) for row in rows)
    service.label([each | {"reference": each["reference"].upper() + "-T"} for each in labels_for(rows)], query="")
    return [
        reply["answers"]["q"] | reply["x_calibrant"]["answers"]["q"] | {"truth": row["targets"]["q"]["label"]}
        for reply, row in zip(replies, rows, strict=True)
    ]


def is_held(answer):
    return answer.get("note") == "held_for_audit"


def has_missed(answer):
    return answer["truth"] not in answer["set"] or (
        (answer["automate"] or is_held(answer)) and answer["choice"] != answer["truth"]
    )


@pytest.fixture(scope="module")
def busy(module_upstream, tmp_path_factory):
    """A service whose first tickets had no calibration, and the answers that it has given since."""
    with Service(module_upstream.url, tmp_path_factory.mktemp("busy") / "data", audit_rate=AUDIT_RATE) as service:
        work(service, WORLD.rows(seeded(), 300))
        service.upload(calibrant.fit(WORLD.rows(seeded(1), 1000)).content)
        yield service, work(service, WORLD.rows(seeded(2), 500))


def test_the_overview_agrees_with_the_replies(busy, page):
    service, answers = busy
    automated = sum(each["automate"] for each in answers)
    held = list(filter(is_held, answers))
    seen = [each for each in answers if not each["automate"]]
    covered = np.average(
        [each["truth"] in each["set"] for each in seen],
        weights=[1 / AUDIT_RATE if is_held(each) else 1 for each in seen],
    )
    sign_in(page, service)
    expect(page.locator("#automated")).to_contain_text(f"{automated / 500:.1%} {automated} of the 500 answers")
    expect(page.locator("#error b")).to_have_text(f"{np.mean([each['choice'] != each['truth'] for each in held]):.1%}")
    expect(page.locator("#error")).to_contain_text(f"at most 10%, the dashed line. From {len(held)} labels")
    expect(page.locator("#coverage b")).to_have_text(f"{covered:.1%}")
    expect(page.locator("#traffic")).to_contain_text("800 decisions")
    expect(page.locator("main")).to_contain_text(f"{300 + len(seen)} of the latest labels count")


def test_the_report_sets_raw_answers_apart_and_names_the_levels_that_it_lacks(busy, page):
    service, answers = busy
    held = sum(map(is_held, answers))
    to_people = sum(not each["automate"] for each in answers) - held
    sign_in(page, service, "/ui/report")
    share = held / AUDIT_RATE / (held / AUDIT_RATE + to_people)
    expect(page.locator("tr", has_text="max_error 0.1").locator("[data-title='Share of all']")).to_have_text(
        f"{share:.1%}"
    )
    in_json = {each["level"]: each["share"] for each in service.get("/admin/report").json()["overall"]["max_error"]}
    assert in_json[0.1] == pytest.approx(share)
    expect(page.locator("tr", has_text="max_error 0.01")).to_contain_text("Not promised")
    expect(page.locator("main")).to_contain_text("Share at 5% error, in hindsight")
    page.get_by_role("link", name="answers that had no calibration").click()
    expect(page.locator(".tiles b").first).to_have_text("300")


def test_the_list_of_decisions_that_missed_is_whole(busy, page):
    service, answers = busy
    sign_in(page, service, "/ui/decisions?show=missed&group=q:en&calibration=1&limit=7")
    found = page.locator(".tag.bad").count()
    while page.get_by_role("link", name="Older").count():
        page.goto(service.url + page.get_by_role("link", name="Older").get_attribute("href"))
        found += page.locator(".tag.bad").count()
    assert found == sum(map(has_missed, answers)) > 7


def test_a_decisions_page_says_what_was_chosen_and_why_it_was_not_automated(busy, page):
    service, answers = busy
    rows = WORLD.rows(seeded(2), 500)
    sign_in(page, service)
    for is_meant, said in (
        (is_held, "was drawn for a person to check"),
        (lambda each: each["automate"], "Automated, under a promise of at most 10% errors"),
        (lambda each: not (each["automate"] or is_held(each)), "not sure enough for at most 10% errors"),
    ):
        row, answer = next(pair for pair in zip(rows, answers, strict=True) if is_meant(pair[1]))
        page.goto(f"{service.url}/ui/decisions?reference={row['id']}-t%20")
        page.locator("td a").click()
        expect(page.locator("h3").last).to_contain_text(
            f"q: {answer['choice']} at {max(answer['probabilities'].values()):.0%}"
        )
        expect(page.locator("main")).to_contain_text(said)


def test_no_page_is_cut_off_on_a_phone(busy, browser):
    service, _ = busy
    with new_page(browser, viewport={"width": 360, "height": 700}) as page:
        sign_in(page, service)
        decision = service.get("/admin/decisions").json()["decisions"][0]["id"]
        for path in (
            "",
            "/review",
            "/labels",
            "/calibrations",
            "/calibrations/1",
            "/decisions",
            f"/decisions/{decision}",
            "/report",
        ):
            page.goto(f"{service.url}/ui{path}")
            expect(page.locator("main")).not_to_contain_text("being measured")
            assert cut_off(page) == [], path


def test_filters_offer_known_values_and_a_groups_link_outlasts_other_groups(serve, page):
    service = serve()
    work(service, WORLD.rows(seeded(), 30, language="de"))
    sign_in(page, service, "/ui/report?question=Q%20")
    link = page.get_by_role("link", name="q · de").get_attribute("href")
    page.get_by_label("Language").select_option(label="German (de)")
    page.get_by_label("Since").fill("last week")
    page.get_by_role("button", name="Filter").click()
    expect(page.get_by_role("alert")).to_contain_text("Since: write a date")
    expect(page.get_by_label("Language")).to_have_value("de")
    page.goto(f"{service.url}/ui/decisions?language=German")
    expect(page.locator("main")).to_contain_text("No recent decision has the language “German”")
    work(service, WORLD.rows(seeded(1), 30, language="da"))
    page.goto(service.url + link)
    expect(page.get_by_role("link", name="q · da")).to_be_visible()
    expect(page.locator("h2")).to_have_text("q · de")


def test_an_alarm_says_what_moved_and_leads_to_the_misses_and_a_refresh_keeps_what_was_ticked(serve, page):
    service = serve(audit_rate=AUDIT_RATE)
    service.upload(calibrant.fit(WORLD.rows(seeded(1), 1000)).content)
    work(service, World(signal=0.5, noise=2).rows(seeded(), 400))
    sign_in(page, service)
    expect(page.locator("h1")).to_have_text("The promise is broken, and suspended")
    page.get_by_label("Activate if better").check()
    service.upload(IMPORTED, "?activate=false")
    expect(page.locator("main")).to_contain_text("Calibration No. 2 is stored and waits for activation")
    expect(page.get_by_label("Activate if better")).to_be_checked()
    expect(page.get_by_label("Activate if better")).to_be_focused()

    moved = re.compile(r"UTC: The share of answers with a raw confidence under [\d.]+ went from (\d+)% to (\d+)%")
    expect(page.locator("#alarms")).to_contain_text(moved)
    before, now = map(int, moved.search(page.locator("#alarms").inner_text()).groups())
    assert now > before + 10
    page.get_by_role("link", name="Decisions that missed").first.click()
    expect(page.locator(".tag.bad")).to_have_count(50)


def test_upload_roll_back_recalibrate_and_go_back_to_raw_answers(serve, page, tmp_path):
    service = serve()
    service.upload(IMPORTED)
    sign_in(page, service, "/ui/calibrations")
    for temperature, shown in ((-1, "temperatures.default"), (3, "march.json")):
        (file := tmp_path / "march.json").write_text(json.dumps({"temperatures": {"default": temperature}}))
        page.get_by_label("Calibration file").set_input_files(file)
        page.get_by_role("button", name="Upload and activate").click()
        expect(page.locator("main")).to_contain_text(shown)
    assert service.metric("active_calibration") == 2
    page.get_by_role("button", name="Roll back to this").click()
    expect(page.locator("tr", has_text="No. 1")).to_contain_text("active")
    assert service.decide(REQUEST)["x_calibrant"]["calibration"] == 1
    page.get_by_role("button", name="Go back to raw answers").click()
    expect(page.locator("details li")).to_have_text([re.compile(each) for each in ("raw", "No. 1", "No. 2", "No. 1")])
    assert service.decide(REQUEST)["x_calibrant"]["answers"]["team"]["note"] == "no_calibration"

    work(service, WORLD.rows(seeded(), 200))
    page.get_by_role("button", name="Recalibrate").click()
    assert service.post("/ui/recalibrations").status_code == 303
    expect(page.get_by_role("status")).to_contain_text("Recalibration 1 succeeded")
    assert len(service.get("/admin/recalibrations").json()["recalibrations"]) == 1
    page.get_by_role("status").get_by_role("link", name="No. 3").click()
    expect(page.locator("main")).to_contain_text("On 200 items the candidate's log loss is")
    expect(page.locator("main")).to_contain_text("2 times the labels")
    assert "A comparison needs" not in page.locator("main").inner_text()


def test_raw_answers_outlast_a_restart_with_a_file(serve, tmp_path):
    (file := tmp_path / "start.json").write_text(json.dumps(IMPORTED))
    service = serve(calibration=file)
    assert [service.call("DELETE", "/admin/calibrations/active").status_code for _ in range(2)] == [204, 204]
    service.stop()
    history = service.start().get("/admin/calibrations").json()
    assert (history["active"], history["calibrations"][0]["file_name"]) == (None, "start.json")
    assert service.decide(REQUEST)["x_calibrant"]["calibration"] is None


def test_a_helpdesks_export_is_uploaded_with_a_choice_of_columns(serve, page, tmp_path):
    service = serve()
    for number in (1, 2):
        service.decide(REQUEST | {"reference": f"T-{number}"})
    lines = (
        "Closed tickets, March",
        "",
        "Nr.;Betreff;Zuständig",
        "T-1;Hallo, Welt;billing",
        "T-2;Hi;sales",
        "T-9;Hi;sales",
    )
    (file := tmp_path / "export.csv").write_bytes("\r\n".join(lines).encode("windows-1252"))
    sign_in(page, service, "/ui/labels")
    page.get_by_label("File of labels").set_input_files(file)
    page.get_by_label("ticket's id").select_option("Nr.")
    page.locator("[name=question]").select_option("team")
    page.get_by_label("right answer").select_option("Betreff")
    page.get_by_role("button", name="Check").click()
    expect(page.get_by_role("alert")).to_contain_text("row 4: 'Hallo, Welt' is not an option")
    page.get_by_label("right answer").select_option("Zuständig")
    for button, said, stored in (("Check", "2 labels would be stored", 0), ("Store", "2 labels were stored", 1)):
        page.get_by_role("button", name=button).click()
        expect(page.get_by_role("status")).to_contain_text(said)
        assert len(service.get("/admin/decisions").json()["decisions"][0]["labels"]) == stored
    expect(page.get_by_role("status")).to_contain_text("Row 6 (T-9): no such decision")

    (other := tmp_path / "from-pandas.csv").write_text(",Ticket ID,Group\n0,T-1,yes\n1,T-2,no\n")
    page.get_by_label("File of labels").set_input_files(other)
    expect(page.get_by_label("ticket's id")).to_have_value("Ticket ID")
    expect(page.locator("[name=question]")).to_have_value("")


def test_sets_without_automation_are_not_called_no_promise(serve):
    service = serve()
    service.upload(calibrant.fit(WORLD.rows(seeded(), 55)).content)
    service.decide_all(replaying(row, coverage=0.9, max_error=0.01) for row in WORLD.rows(seeded(1), 20))
    assert "Some promises need more labels" in service.get("/ui").text


def test_a_long_logs_report_is_ready_before_anyone_asks_and_forgets_an_erased_ticket(serve):
    service = serve()
    many = {f"q{at}": {"type": "noul", "instructions": "Really?"} for at in range(100)}
    for reference, questions in (
        *((str(at), many) for at in range(62)),
        ("secret", {"private": {"type": "noul", "instructions": "Privately?"}}),
    ):
        reply = {"model": "m", "answers": {name: {"type": "noul", "noul": 0.8} for name in questions}}
        service.decide({"state": reference, "questions": questions, "x_reply": reply, "reference": reference})
    service.label([{"reference": str(at), "question": name, "label": "yes"} for at in range(62) for name in many])
    service.label([{"reference": "secret", "question": "private", "label": "yes"}])

    def kept():
        with closing(sqlite3.connect(service.data_dir / "calibrant.db")) as database:
            return [
                json.loads(text) for (text,) in database.execute("SELECT readings FROM watches WHERE key = 'report'")
            ]

    assert eventually(kept) and eventually(lambda: kept() == [service.get("/admin/report").json()])
    assert "being measured" not in service.get("/ui/report").text
    assert "q0 · " in service.get("/ui/report?question=q0").text
    service.cli("prune", "--reference", "secret")
    assert "private" not in str(kept())


def test_the_stand_alone_report_says_what_it_is_of_and_prints_whole(page, tmp_path):
    rows = [
        row
        for language in ("en", "de")
        for row in World(width=40).rows(seeded(len(language) + ord(language[0])), 400, language)
    ]
    calibration = calibrant.fit(rows, out=tmp_path / "calibration.json")
    write_rows(tmp_path / "rows.jsonl", rows[100:])
    flags = "--calibration", "calibration.json", "--model", "simulated", "--html", "report.html"
    processes.calibrant("report", "rows.jsonl", *flags, cwd=tmp_path)
    page.set_viewport_size({"width": 700, "height": 1000})
    page.emulate_media(media="print")
    page.goto((tmp_path / "report.html").as_uri())
    expect(page.locator("main")).to_contain_text("rows.jsonl under calibration.json · model: simulated")
    expect(page.locator("main")).to_contain_text("answers that q:de, q:en was fitted on")
    assert cut_off(page) == []
    hidden = """() => [...document.querySelectorAll("td")].filter((cell) => !cell.checkVisibility()
        || cell.getBoundingClientRect().bottom > cell.closest(".scroll").getBoundingClientRect().bottom + 1).length"""
    assert (page.locator("section.group").count(), page.evaluate(hidden)) == (2, 0)

    assert calibrant.report(World(width=40).rows(seeded(7), 400), calibration).flattered == []
    assert "no group for any of these answers" in calibrant.report(World().rows(seeded(), 50), calibration).to_html()


def test_markup_shows_as_text_many_options_narrow_and_the_api_docs_work_offline(serve, page):
    service = serve(audit_rate=1, log_state=True)
    service.upload(IMPORTED)
    options = [MARKUP, *(f"option_{at}" for at in range(12))]
    question = {"type": "choice", "instructions": MARKUP, "criteria": dict.fromkeys(options, MARKUP)}
    reply = {"model": MARKUP, "answers": {MARKUP: {"type": "choice", "probabilities": {MARKUP: 1}}}}
    request = {"state": MARKUP, "questions": {MARKUP: question}, "x_reply": reply, "reference": MARKUP}
    labelled, waiting = (service.decide(request)["x_calibrant"]["decision_id"] for _ in range(2))
    service.label(
        [{"decision_id": labelled, "question": MARKUP, "label": MARKUP, "source": each} for each in (MARKUP, "b")]
    )
    page.goto(f"{service.url}/ui/login?session={auth.new_session(TOKEN)}")
    for path in ("report", "labels", "decisions", f"decisions/{labelled}", "review"):
        page.goto(f"{service.url}/ui/{path}")
        expect(page.locator("main")).to_contain_text(MARKUP[:10])
        assert page.locator("#injected, img").count() == 0
    expect(page.locator("#task")).to_have_attribute("aria-busy", "false")
    page.keyboard.type("option 11\n")
    expect(page.get_by_role("status")).to_contain_text("you said option_11")
    assert service.get(f"/admin/decisions/{waiting}").json()["labels"][0]["source"] == "review"
    page.goto(f"{service.url}/docs")
    expect(page.locator("body")).to_contain_text("/v1/systemone")
