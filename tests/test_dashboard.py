"""The dashboard, in a real browser."""

import json

import pytest
from playwright.sync_api import expect

from calibrant.web import auth
from tests.support.browser import chromium
from tests.support.service import TOKEN
from tests.support.upstream import IMPORTED, REQUEST

MARKUP = '<img src=x onerror="document.title=1"><b id=injected>'


@pytest.fixture
def page():
    with chromium() as browser:
        opened, trouble = browser.new_page(), []
        opened.on("pageerror", lambda error: trouble.append(error))
        opened.on(
            "request",
            lambda request: request.url.startswith(("http://127.0.0.1", "data:")) or trouble.append(request.url),
        )
        yield opened
        assert not trouble


def sign_in(page, service, token=TOKEN):
    page.goto(f"{service.url}/ui")
    page.get_by_label("Admin token").fill(token)
    page.keyboard.press("Enter")


def test_sign_in_label_by_keyboard_upload_and_roll_back(serve, page, tmp_path):
    service = serve(audit_rate=1, log_state=True)
    sign_in(page, service, "wrong")
    expect(page.get_by_role("alert")).to_contain_text("not the admin token")
    sign_in(page, service)
    expect(page.locator("h1")).to_have_text("No decisions yet")

    decision = service.decide(REQUEST)["x_calibrant"]["decision_id"]
    page.get_by_role("link", name="Review").click()
    expect(page.locator("h2")).to_have_text("Which team?")
    assert "70%" not in page.locator("main").inner_html()
    for key, said in (
        ("2", "you said sales, and the model said billing at 70%"),
        ("0", "you said 0"),
        ("2", "you said yes"),
    ):
        page.wait_for_load_state()
        page.keyboard.press(key)
        expect(page.get_by_role("status")).to_contain_text(said)
    expect(page.locator("h3")).to_have_text("Nothing to review")
    assert [each["random"] for each in service.get(f"/admin/decisions/{decision}").json()["labels"]] == [True] * 3

    service.upload(IMPORTED)
    page.get_by_role("link", name="Calibrations").click()
    for temperature, shown in ((-1, "temperatures.default"), (3, "No. 2")):
        (file := tmp_path / "calibration.json").write_text(json.dumps({"temperatures": {"default": temperature}}))
        page.get_by_label("Calibration file").set_input_files(file)
        page.get_by_role("button", name="Upload and activate").click()
        expect(page.locator("main")).to_contain_text(shown)
    assert service.metric("active_calibration") == 2
    page.get_by_role("button", name="Roll back to this").click()
    expect(page.locator("tr", has_text="No. 1")).to_contain_text("active")
    assert service.decide(REQUEST)["x_calibrant"]["calibration"] == 1
    page.get_by_role("button", name="Recalibrate").click()
    expect(page.locator("main")).to_contain_text("Too few labels count", timeout=60_000)
    page.get_by_role("button", name="Sign out").click()
    assert page.goto(f"{service.url}/ui/decisions").status == 401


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
    for path in ("report", "decisions", f"decisions/{labelled}", "review"):
        page.goto(f"{service.url}/ui/{path}")
        expect(page.locator("main")).to_contain_text(MARKUP[:10], timeout=30_000)
        assert page.locator("#injected, img").count() == 0
    page.keyboard.type("option 11\n")
    expect(page.get_by_role("status")).to_contain_text("you said option_11")
    assert service.get(f"/admin/decisions/{waiting}").json()["labels"][0]["source"] == "review"
    page.goto(f"{service.url}/docs")
    expect(page.locator("body")).to_contain_text("/v1/systemone", timeout=30_000)


def test_other_sites_and_forged_or_old_sessions_get_nothing(serve, monkeypatch):
    service = serve()
    service.upload(IMPORTED)

    def activate(session, **headers):
        return service.post(
            "/ui/calibrations/1/activate", token=None, headers=headers, cookies={"calibrant_session": session}
        ).status_code

    good = auth.new_session(TOKEN)
    assert [activate(good, Origin=each) for each in (service.url, "http://127.0.0.1:1", "null")] == [303, 403, 403]
    assert [activate(good, **{"Sec-Fetch-Site": each}) for each in ("same-origin", "same-site", "cross-site")] == [
        303,
        403,
        403,
    ]
    assert service.get("/admin/decisions", token=None, cookies={"calibrant_session": good}).status_code == 401
    monkeypatch.setattr(auth, "SESSION_SECONDS", -1)
    assert {activate(each) for each in (auth.new_session(TOKEN), auth.new_session("guess"), "9" + good, "", "x.y")} == {
        401
    }
