"""The review page, in a real browser."""

import json

import pytest
from playwright.sync_api import expect

from tests.support.browser import new_page, sign_in
from tests.support.upstream import REQUEST


@pytest.fixture
def service(serve):
    return serve(audit_rate=1, log_state=True, review_token="reviewers")


def ask(service, question, state="Hello", **fields):
    options = question["criteria"] if question["type"] == "choice" else map(str, range(len(question["criteria"])))
    shares = {option: float(at == 0) for at, option in enumerate(options)}
    reply = {"model": "m", "answers": {"q": {"type": question["type"], "probabilities": shares}}}
    return service.decide({"state": state, "questions": {"q": question}, "x_reply": reply} | fields)["x_calibrant"][
        "decision_id"
    ]


def choice(*options):
    return {"type": "choice", "instructions": "Which?", "criteria": dict.fromkeys(options)}


def ready(page):
    expect(page.locator("#task")).to_have_attribute("aria-busy", "false")
    return page.keyboard


def press(page, key):
    with page.expect_navigation():
        ready(page).press(key)


def labels(service, decision):
    given = service.get(f"/admin/decisions/{decision}").json()["labels"]
    return [(each["source"], each["question"], each["label"]) for each in given if not each["superseded"]]


def test_a_label_is_corrected_by_back_or_by_its_link_and_nothing_is_revealed_early(service, page):
    decision = service.decide(REQUEST)["x_calibrant"]["decision_id"]
    sign_in(page, service, "/ui/review", name="Day shift")
    expect(page.locator("h2")).to_have_text("Which team?")
    assert "70%" not in page.locator("main").inner_html()
    assert "A first fit needs 50 more" in page.locator("main").inner_text()
    press(page, "2")
    expect(page.get_by_role("status")).to_contain_text("you said sales, and the model said billing at 70%")
    assert page.get_by_role("link", name="See the decision").count() == 0

    page.go_back()
    expect(page.get_by_role("alert")).to_contain_text("already has the label sales")
    press(page, "3")
    assert labels(service, decision) == [("day shift", "team", "technical")]
    press(page, "2")
    expect(page.get_by_role("status")).to_contain_text("you said Today, and the model said Can wait")
    page.get_by_role("link", name="Correct it").click()
    press(page, "3")
    press(page, "x")
    expect(page.locator("h3")).to_have_text("Nothing to review")
    assert [label for _, _, label in labels(service, decision)] == ["technical", "2", "none of these"]
    page.get_by_role("link", name="See the decision").click()
    expect(page.locator("main")).to_contain_text("day shift says Now")


def test_a_second_press_never_labels_a_ticket_unseen(service, page):
    unseen, seen = (ask(service, choice("a", "b")) for _ in range(2))
    sign_in(page, service, "/ui/review")
    page.clock.install()
    page.clock.pause_at(2e9)
    press(page, "1")
    page.wait_for_load_state()
    page.clock.run_for(150)
    page.keyboard.press("2")
    page.get_by_role("button", name="1 a").click()
    page.clock.run_for(300)
    assert (labels(service, seen), labels(service, unseen)) == ([("review", "q", "a")], [])
    press(page, "x")
    assert [each["label"] for each in service.get(f"/admin/decisions/{unseen}").json()["labels"]] == ["none of these"]


def test_two_reviewers_get_different_tickets_under_their_own_names(serve, browser, postgres):
    service = serve(
        audit_rate=1, log_state=True, review_token="reviewers", workers=2, database_url=postgres.new_database()
    )
    decisions = [ask(service, choice("a", "b"), f"Ticket {at}") for at in range(4)]
    with new_page(browser) as early, new_page(browser) as late:
        seen = []
        for page, name in ((early, "early"), (late, "late")):
            sign_in(page, service, token="reviewers", name=name)
        for page, key in ((early, "1"), (late, "2")) * 2:
            page.reload()
            seen.append(page.locator(".state").inner_text())
            press(page, key)
        assert sorted(seen) == [f"Ticket {at}" for at in range(4)]
        assert (
            sorted(labels(service, each)[0] for each in decisions)
            == [("early", "q", "a")] * 2 + [("late", "q", "b")] * 2
        )

        late.goto(f"{service.url}/ui/review/{decisions[3]}/0")
        press(late, "2")
        assert labels(service, decisions[3]) == [("early", "q", "a"), ("late", "q", "b")]
        assert late.get_by_role("link", name="See the decision").count() == 0
        assert [late.goto(f"{service.url}/ui{path}").status for path in ("", "/decisions", "/report")] == [403] * 3
    assert service.get("/admin/review-queue", token="reviewers").status_code == 401
    assert "The sources tie" in service.get(f"/ui/decisions/{decisions[3]}").text
    assert service.get("/ui/decisions?show=contested").text.count('warn">contested') == 1


def test_a_tickets_decisions_go_to_one_reviewer_and_reveal_nothing_until_the_last(service, page):
    for _ in range(2):
        ask(service, choice("a", "b"), reference="T-1")
    sign_in(page, service, "/ui/review")
    assert "another reviewer has them" in service.get("/ui/review").text
    press(page, "1")
    assert "the model said" not in page.get_by_role("status").inner_text()
    press(page, "1")
    expect(page.get_by_role("status")).to_contain_text("the model said")


def test_a_page_that_is_out_of_date_replaces_no_label(service):
    decision = ask(service, choice("a", "b"))
    statuses = [
        service.post(f"/ui/review/{decision}/0", data={"option": at, "shown": "None"}).status_code for at in (0, 1)
    ]
    assert (statuses, labels(service, decision)) == ([303, 409], [("review", "q", "a")])


@pytest.mark.parametrize(
    ("question", "typed", "stored", "shown"),
    [
        ({"type": "score", "criteria": list("12345")}, "3", "2", "3"),
        ({"type": "score", "criteria": ["5 stars", "4 stars", "3 stars"]}, "3", "2", "3 stars"),
        ({"type": "score", "criteria": ["P0", "P1", "P2"]}, "2", "2", "P2"),
        (choice("no", "yes"), "n", "no", "no"),
        (choice("10", "2", "other"), "2\n", "2", "2"),
        (
            choice("card_wrong_exchange_rate", "exchange_rate", *"abcdefghi"),
            "exchange_rate\n",
            "exchange_rate",
            "exchange_rate",
        ),
        (choice("İade", *"bcdfghjkl"), "iade\n", "İade", "İade"),
    ],
)
def test_the_keys_give_the_option_that_they_name(service, page, question, typed, stored, shown):
    decision = ask(service, question)
    sign_in(page, service, "/ui/review")
    ready(page).type(typed)
    expect(page.get_by_role("status")).to_contain_text(f"you said {shown},")
    assert labels(service, decision) == [("review", "q", stored)]
    page.goto(f"{service.url}/ui/decisions/{decision}")
    expect(page.locator("main")).to_contain_text(f"review says {shown}")


def test_escape_clears_the_filter_a_doubtful_enter_stores_nothing_and_cannot_judge_lasts(service, page):
    decision = ask(service, choice("top_up", "top_down", *"abcdefghi"))
    sign_in(page, service, "/ui/review")
    ready(page).type("top\n")
    expect(page.get_by_role("button", name="top_down")).to_be_focused()
    page.keyboard.press("Escape")
    expect(page.locator("#filter")).to_have_value("")
    assert labels(service, decision) == []
    page.keyboard.type("cannot\n")
    expect(page.locator("h3")).to_have_text("Nothing to review")
    assert "the model said" not in page.locator("main").inner_text()
    assert service.get("/admin/review-queue").json()["decisions"] == []
    assert json.loads(service.cli("export").stdout)["targets"] == {}
    assert service.label([{"decision_id": decision, "question": "q", "label": "a"}])["conflicting_count"] == 0
    assert service.get("/admin/report?sampling=all").json()["overall"]["accuracy"] == 0


def test_a_chat_shows_as_turns_each_line_in_its_own_direction(service, page):
    image = {"type": "input_image", "image_url": "data:image/png;base64,AAAA"}
    chat = [
        {"role": "user", "content": "iPhone 15 لا يعمل بعد التحديث"},
        {"role": "assistant", "content": [{"type": "output_text", "text": "Did you restart it? شكرا"}, image]},
    ]
    ask(service, choice("a", "b"), chat)
    sign_in(page, service, "/ui/review")
    assert page.locator(".state h4").all_inner_texts() == ["user", "assistant", "assistant"]
    lines = page.locator(".state p").evaluate_all("lines => lines.map(line => [line.dir, line.innerText.slice(0, 6)])")
    assert lines == [["rtl", "iPhone"], ["ltr", "Did yo"], ["ltr", "[An im"]]
