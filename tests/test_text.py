"""Learning from a state's words: what is read, what is kept, and the promises that rest on it."""

import base64
import json
import warnings
import zlib
from dataclasses import replace
from hashlib import sha256

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_array
from threadpoolctl import threadpool_limits

import calibrant
from calibrant.calibration.file import read_file
from calibrant.calibration.merging import merged
from calibrant.fitting import text
from calibrant.stats.kernel import KernelRidge
from calibrant.stats.likeness import join_near_copies
from calibrant.stats.phrases import bags_of
from calibrant.wire.prose import LONGEST, words_of
from tests.support import writers
from tests.support.service import calibrant as command
from tests.support.service import eventually
from tests.support.shared import ROOT
from tests.support.upstream import replaying
from tests.support.worlds import World, seeded, write_rows

WORLD = World(width=4, signal=3, noise=2, writer=writers.useful)
ASKS = {"coverage": 0.9, "max_error": 0.1}


@pytest.fixture(scope="module")
def calibration():
    return calibrant.fit(WORLD.rows(seeded(), 1000))


def lexicon_of(calibration):
    return calibration.calibrator.route(WORLD.traffic()).lexicon


def accuracy(rows):
    return np.mean([row["response"]["answers"]["q"]["choice"] == row["targets"]["q"]["label"] for row in rows])


@pytest.mark.parametrize(
    ("state", "words"),
    [
        ("My CARD, 4111111111111111, wasn't ﬁne!", "my card 0 wasn t fine"),
        ("我的卡 broke", "我 的 卡 broke"),
        ("मेरा कार्ड नहीं आया।", "मेरा कार्ड नहीं आया"),
        ("Still broken\n> On Monday you wrote:\n> Is it fixed?", "still broken"),
        ("> only a forward", "only a forward"),
        ("1 < 2 and 3 > 2", "1 2 and 3 2"),
        ("<!-- x --><p>caf&eacute;<br/>open</p><script>a<b</script>", "café open"),
        ({"subject": "Refund", "meta": {"id": 7, "tags": ["vip"], "logo": "data:image/png;base64,AAAA"}}, "refund vip"),
        ([{"role": role, "content": role[::-1]} for role in ("system", "user", "assistant")], "tnatsissa resu"),
        ("<image:0123456789abcdef0123456789abcdef>", ""),
        (None, ""),
        ({"role": "developer", "message": "data: export is empty"}, "developer data export is empty"),
        ("Refund me. Your page shows <body> tags", "refund me your page shows tags"),
        ("price <a lot, please refund", "price a lot please refund"),
    ],
)
def test_the_words_of_a_state(state, words):
    assert words_of(state) == words


def test_a_long_state_is_read_where_its_message_is():
    assert words_of(writers.as_mail("My card is lost", 200_000)).startswith("my card is lost")
    assert words_of({"log": "line " * 50_000, "subject": "Lost card"}).endswith("lost card")


json_values = st.recursive(st.text() | st.integers(), lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner))


@given(st.lists(json_values, min_size=1, max_size=4))
def test_any_state_has_the_same_logits_alone_as_among_others(calibration, states):
    texts = [words_of(state) for state in states] + writers.useful(seeded(), np.arange(2))
    assert all(len(each) <= LONGEST and each == " ".join(each.split()) for each in texts)
    alone = [lexicon_of(calibration).read([each]).logits[0] for each in texts]
    assert np.array_equal(lexicon_of(calibration).read(texts).logits, alone)


@given(st.integers(0, 1000))
def test_held_out_predictions_are_those_of_fits_without_the_unit(seed):
    random = seeded(seed)
    features = (random.random((60, 80)) * (random.random((60, 80)) < np.linspace(0, 0.15, 80))).astype(np.float32)
    targets, units = random.random((60, 3), np.float32), random.integers(35, size=60)
    penalties = 0.5 + random.random(60, np.float32)
    held_out = KernelRidge(csr_array(features), targets, penalties).held_out(units)
    left_out = units == units[0]
    weights = KernelRidge(csr_array(features[~left_out]), targets[~left_out], penalties[~left_out]).weights()
    assert held_out[left_out] == pytest.approx(features[left_out] @ weights, abs=1e-4)


def test_near_copies_are_joined_and_a_form_that_many_tickets_use_is_not():
    random = seeded()
    tickets = writers.resent(random, replace(WORLD, writer=writers.useless).answers(random, 200), times=3)
    forms = [f"disk usage is high on the host with number {number}" for number in range(100)]
    texts = [words_of(each.state) for each in tickets] + forms
    units = join_near_copies(texts, np.arange(len(texts)), np.ones((len(texts), 1)))
    assert len(set(units[:600])) == pytest.approx(200, abs=30)
    assert len(set(units[600:])) > 90


def in_ideographs(state):
    return "".join(chr(0x4E00 + zlib.crc32(word.encode()) % 5000) for word in state.split())


@pytest.mark.parametrize(
    "shaped",
    [
        str,
        in_ideographs,
        lambda state: writers.as_mail(state, 3000),
        lambda state: {"ticket": {"id": 1, "body": state}, "channel": "mail"},
        lambda state: [{"role": "system", "content": "Be kind. " * 500}, {"role": "user", "content": state}],
    ],
    ids=["plain", "ideographs", "mail", "nested", "chat"],
)
def test_text_raises_accuracy_in_any_shape(shaped):
    rows = [row | {"state": shaped(row["state"])} for row in WORLD.rows(seeded(1), 2000)]
    served = calibrant.apply(rows[1000:], calibrant.fit(rows[:1000]))
    assert accuracy(served) > accuracy(rows[1000:]) + 0.06


def test_shards_learn_as_one_fit_does_and_hold_out_answers_beyond_them(monkeypatch, calibration):
    monkeypatch.setattr(text, "_MOST_IN_SHARD", 300)
    monkeypatch.setattr(text, "_MOST_SHARDS", 3)
    sharded = calibrant.fit(WORLD.rows(seeded(), 1000))
    later = WORLD.rows(seeded(1), 2000)
    reached = accuracy(calibrant.apply(later, sharded))
    assert reached == pytest.approx(accuracy(calibrant.apply(later, calibration)), abs=0.04)
    assert reached == pytest.approx(sharded.fit.groups[0].held_out.accuracy, abs=0.04)


def test_the_file_holds_no_state_and_nothing_of_a_word_in_two_items():
    rows = WORLD.rows(seeded(), 400)

    def with_word(word, items):
        return calibrant.fit([row | {"state": f"{row['state']} {word}"} for row in rows[:items]] + rows[items:])

    def knows(calibration, word):
        return np.isin(bags_of([word]).phrase, lexicon_of(calibration).phrases).any()

    assert with_word("жжёнов", 2).content == with_word("щукарь", 2).content
    assert not knows(with_word("жжёнов", 2), "жжёнов")
    assert knows(with_word("жжёнов", 3), "жжёнов")
    one_item = [row | {"state": f"{row['state']} жжёнов", "item": "same"} for row in rows[:9]]
    assert not knows(calibrant.fit(one_item + rows[9:]), "жжёнов")


def test_no_text_leaves_the_words_out_and_the_order_of_rows_does_not_matter(tmp_path, calibration):
    rows = WORLD.rows(seeded(), 1000)
    write_rows(tmp_path / "rows.jsonl", rows[::-1])
    assert "promises nothing without a state" in command("fit", "rows.jsonl", "--out", "a.json", cwd=tmp_path).stdout
    assert sha256((tmp_path / "a.json").read_bytes()).digest() == sha256(calibration.content).digest()
    command("fit", "rows.jsonl", "--out", "b.json", "--no-text", cwd=tmp_path)
    assert not calibrant.load(tmp_path / "b.json").calibrator.reads_text


@pytest.mark.parametrize("threads", [1, 4])
def test_the_callers_threads_do_not_change_the_file(calibration, threads):
    with threadpool_limits(threads):
        again = calibrant.fit(WORLD.rows(seeded(), 1000))
    assert sha256(again.content).digest() == sha256(calibration.content).digest()


@pytest.mark.parametrize("state", [None, "", " ?! ", {"amount": 5}, "жжёнов"])
def test_a_promise_that_was_fitted_with_text_is_never_made_without_it(calibration, state):
    row = WORLD.rows(seeded(1), 1)[0] | {"state": state}
    reply = calibration.apply(row, row["response"], **ASKS)
    answer = reply["answers"]["q"]
    assert (answer["coverage"], answer["max_error"], answer["automate"], len(answer["set"])) == (None, None, False, 4)
    assert reply["x_calibrant"]["answers"]["q"]["note"] == "needs_text"
    with pytest.warns(calibrant.Notice, match="give each row its state"):
        calibrant.apply([row], calibration, **ASKS)
    with pytest.warns(calibrant.Notice, match="their state"):
        assert calibrant.report([row], calibration).overall.promises == []


def test_unknown_words_keep_the_promise_where_the_sample_had_some_too():
    rows = WORLD.rows(seeded(), 600)
    calibration = calibrant.fit([rows[0] | {"state": "щукарь"}, *rows[1:]])
    replies = [calibration.apply(rows[1] | {"state": state}, rows[1]["response"], **ASKS) for state in ("жжёнов", "")]
    assert [reply["answers"]["q"]["coverage"] for reply in replies] == [0.9, None]


@pytest.mark.parametrize(("state", "every", "labels"), [(None, 3, 666), ("", 20, 950), ("", 3, 1000)])
def test_text_is_used_unless_too_many_answers_would_lose_their_promise(state, every, labels):
    rows = [row if at % every else row | {"state": state} for at, row in enumerate(WORLD.rows(seeded(), 1000))]
    (group,) = calibrant.fit(rows).fit.groups
    assert (group.spec.labels, group.spec.scaling.text is not None) == (labels, labels < 1000)


@pytest.mark.parametrize(
    "table", ["", "not base64", base64.b64encode(zlib.compress(bytes(50_000_000))).decode()], ids=len
)
def test_a_damaged_table_is_refused(calibration, table):
    file = json.loads(calibration.content)
    file["calibrant"]["groups"][0]["scaling"]["text"]["table"] = table
    with pytest.raises(calibrant.Invalid, match="fit it again"):
        calibrant.Calibration(json.dumps(file).encode())


def labels_of(rows):
    return [{"reference": row["id"], "question": "q", "label": row["targets"]["q"]["label"]} for row in rows]


def send(service, rows):
    return service.decide_all(replaying(row, reference=row["id"], **ASKS) for row in rows)


def test_a_service_that_logs_no_state_still_measures_and_suspends_a_file_with_text(serve, tmp_path):
    leaking = replace(WORLD, writer=writers.giving_away)
    calibration = calibrant.fit(leaking.rows(seeded(), 500))
    calibration.save(tmp_path / "c.json")
    service = serve(calibration=tmp_path / "c.json", audit_rate=0.2)
    rows = replace(WORLD, writer=writers.misleading).rows(seeded(1), 400)
    replies = send(service, rows)
    with warnings.catch_warnings(action="error"):
        applied = calibrant.apply(rows, calibration, **ASKS)
    served = [reply["answers"]["q"]["probabilities"] for reply in replies]
    assert served == [row["response"]["answers"]["q"]["probabilities"] for row in applied]

    service.label(labels_of(rows))
    eventually(lambda: service.metric("suspended", group="q:en", promise="max_error"))
    report = service.get("/admin/report?sampling=all").json()
    assert report["overall"]["accuracy"] == pytest.approx(accuracy(applied))
    assert not any(reply["answers"]["q"]["automate"] for reply in send(service, WORLD.rows(seeded(2), 20)))


def test_a_job_learns_from_logged_states_unless_told_not_to(serve, new_database):
    service = serve(database_url=new_database(), log_state=True)
    send(service, rows := WORLD.rows(seeded(), 600))
    service.label(labels_of(rows))

    def reads_text(job):
        return calibrant.Calibration(
            service.get(f"/admin/calibrations/{job['calibration']}").content
        ).calibrator.reads_text

    assert not reads_text(json.loads(service.cli("recalibrate", "--no-text", "--json").stdout))
    assert reads_text(service.recalibrate(activate="if-better"))


def test_a_report_says_when_it_is_on_the_fitted_rows(calibration):
    on_fitted = calibrant.report(WORLD.rows(seeded(), 1000), calibration)
    assert on_fitted.flattered == ["q:en"]
    assert "was fitted on" in on_fitted.to_html()
    assert calibrant.report(WORLD.rows(seeded(1), 1000), calibration).flattered == []


def test_the_log_replays_the_sets_of_a_group_that_keeps_the_top_option(serve, tmp_path):
    calibration = calibrant.fit(WORLD.rows(seeded(), 600), keep_top=True, out=tmp_path / "c.json")
    service = serve(calibration=tmp_path / "c.json")
    send(service, rows := WORLD.rows(seeded(1), 300))
    service.label(labels_of(rows))
    replayed = service.get("/admin/report?sampling=all").json()["overall"]["sets"]
    assert [each["size"] for each in replayed] == [
        each.size for each in calibrant.report(rows, calibration).overall.sets
    ]


def test_a_merge_into_a_file_with_text_keeps_its_format(calibration):
    released = read_file((ROOT / "tests/fixtures/0.1.0/fitted.json").read_bytes())
    assert merged(read_file(calibration.content), released).calibrant.format == 2
