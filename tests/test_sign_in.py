"""Who gets into the dashboard, and for how long."""

from urllib.parse import urlsplit

from playwright.sync_api import expect

from calibrant.web import auth
from calibrant.web.dashboard.session import cookie_name
from tests.support.browser import sign_in
from tests.support.service import TOKEN
from tests.support.upstream import IMPORTED


def cookie(service, session):
    return {cookie_name(urlsplit(service.url).netloc): session}


def test_it_leads_to_the_page_that_was_asked_for_and_nowhere_outside(serve, page):
    service = serve()
    sign_in(page, service, "/ui/decisions?language=de", token="wrong")
    expect(page.get_by_role("alert")).to_contain_text("not the admin token")
    page.get_by_label("Admin token").fill(TOKEN)
    page.keyboard.press("Enter")
    expect(page).to_have_url(f"{service.url}/ui/decisions?language=de")
    page.goto(service.url)
    expect(page.locator("h1")).to_have_text("No decisions yet")
    elsewhere = service.post("/ui/login", data={"token": TOKEN, "wanted": "//127.0.0.1:1/ui"})
    assert elsewhere.headers["location"] == "/ui"


def test_signing_out_ends_the_cookie_and_the_link_and_leaves_another_service_alone(serve, page):
    service, other = serve(), serve(admin_token="another")
    session = auth.new_session(TOKEN)
    page.goto(f"{service.url}/ui/login?session={session}")
    sign_in(page, other, token="another")
    assert page.goto(f"{service.url}/ui").status == 200
    page.get_by_role("button", name="Sign out").click()
    expect(page.locator("h1")).to_have_text("Sign in")
    assert service.get("/ui", token=None, cookies=cookie(service, session)).status_code == 401
    page.goto(f"{service.url}/ui/login?session={session}")
    expect(page.get_by_role("alert")).to_contain_text("signed out")
    assert page.goto(f"{other.url}/ui").status == 200


def test_other_sites_and_forged_or_old_sessions_get_nothing(serve, monkeypatch):
    service = serve()
    service.upload(IMPORTED)

    def activate(session, **headers):
        return service.post(
            "/ui/calibrations/1/activate", token=None, headers=headers, cookies=cookie(service, session)
        ).status_code

    good = auth.new_session(TOKEN)
    assert [activate(good, Origin=each) for each in (service.url, "http://127.0.0.1:1", "null")] == [303, 403, 403]
    assert [activate(good, **{"Sec-Fetch-Site": each}) for each in ("same-origin", "same-site", "cross-site")] == [
        303,
        403,
        403,
    ]
    assert service.get("/admin/decisions", token=None, cookies=cookie(service, good)).status_code == 401
    monkeypatch.setattr(auth, "SESSION_SECONDS", -1)
    assert {activate(each) for each in (auth.new_session(TOKEN), auth.new_session("guess"), "9" + good, "", "x.y")} == {
        401
    }
