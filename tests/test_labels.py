"""`POST /v1/labels` and the audit sample."""

import json

import pytest

from calibrant.errors import Invalid
from calibrant.wire.records import read_records
from tests.support.service import Service
from tests.support.upstream import QUESTIONS, REQUEST, RESPONSE

CLEAN = "reference,question,label\nKöln-1,team,billing\nT 2,refund,no\n"
SAVED = {
    "BOM and CRLF": ("\ufeff" + CLEAN.replace("\n", "\r\n")).encode(),
    "semicolons, a title, empty rows": b"Tickets, March;;\n;;\n" + CLEAN.replace(",", ";").encode() + b";;\n\n",
    "Excel's Unicode text": CLEAN.replace(",", "\t").encode("utf-16"),
    "Excel's ANSI": CLEAN.encode("cp1252"),
    "other columns and cases": "Subject, Label ,REFERENCE,Question\n"
    '"a,\n""b""",billing,Köln-1,team\n,no, T 2 ,refund'.encode(),
    "two exports joined": CLEAN.replace("T 2", "reference,question,label\nT 2").encode(),
    "JSON Lines": b'{"Reference": "K\\u00f6ln-1", "question": "team", "label": "billing"}\r\n\r\n'
    b'{"reference": "T 2", "question": "refund", "label": "no"}',
}


def records(content):
    found = read_records(content, "labels", (("reference",), ("question",), ("label",)), ("loss",))
    return list(found)


@pytest.mark.parametrize("name", SAVED)
def test_a_file_as_people_save_it_reads_as_a_clean_one(name):
    expected = [
        {"reference": "Köln-1", "question": "team", "label": "billing"},
        {"reference": "T 2", "question": "refund", "label": "no"},
    ]
    assert [each.fields for each in records(SAVED[name])] == expected


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"ticket,question,label\n", "name the columns `reference`"),
        (b"reference,question,label,Label\n", "`label` stands twice"),
        (b"reference,question,label\n1,team,a,b\n", "row 2 has more cells"),
        (b'reference,question,label\n1,team,"a\n2,team,b\n', "check its quotes"),
    ],
)
def test_an_ambiguous_file_names_the_cause(content, cause):
    with pytest.raises(Invalid, match=cause):
        records(content)


def test_a_number_that_could_be_thousands_is_not_guessed():
    half, grouped = records(b"reference;question;label;loss\n1;q;a;12,5\n1;q;a;1.250\n")
    assert half.number("loss") == 12.5
    with pytest.raises(ValueError, match="thousands"):
        grouped.number("loss")


@pytest.mark.parametrize(
    "written", ["1.250.000,75", "1,250,000.75", "1 250 000,75", "1\u00a0250\u00a0000,75", "1'250'000.75"]
)
def test_a_grouped_number_with_only_one_reading_is_read(written):
    (record,) = records(f"reference;question;label;loss\n1;q;a;{written}\n".encode())
    assert record.number("loss") == 1_250_000.75


@pytest.fixture(scope="module")
def service(module_upstream, tmp_path_factory, new_database):
    with Service(
        module_upstream.url, tmp_path_factory.mktemp("labels") / "data", database_url=new_database(), audit_rate=0.5
    ) as running:
        yield running


def decide(service, reference, **more):
    return service.decide(REQUEST | {"reference": reference} | more)["x_calibrant"]


def labels_of(service, stamp):
    return service.get(f"/admin/decisions/{stamp['decision_id']}").json()["labels"]


def test_a_reference_labels_each_decision_with_that_question(service):
    only_team = {
        "questions": {"team": QUESTIONS["team"]},
        "x_reply": {"answers": {"team": RESPONSE["answers"]["team"]}},
    }
    stamps = [decide(service, 77), decide(service, "77"), decide(service, 77, **only_team)]
    content = "Reference;Question;Label\n77;Team;SALES\n77,0;urgency;2\n78;team;sales\n77;tema;sales\n"
    receipt = service.post("/v1/labels", data=content).json()
    assert (receipt["accepted"], [each["row"] for each in receipt["unmatched"]]) == (5, [4, 5])
    assert [[each["label"] for each in labels_of(service, stamp)] for stamp in stamps] == [
        ["sales", "2"],
        ["sales", "2"],
        ["sales"],
    ]


def current_labels(service, stamp):
    return {(each["source"], each["label"]) for each in labels_of(service, stamp) if not each["superseded"]}


def test_a_helpdesks_own_export_is_read_by_the_columns_that_are_named(service):
    stamp = decide(service, "wide")
    content = "Ticket ID,Source,Loss,Label,Group,Agent\nwide,Email,high,vip,billing,U1\nopen,Phone,low,,,U2\n"
    query = "?question=team&reference_column=ticket id&label_column=Group"
    receipt = service.post(f"/v1/labels{query}", data=content).json()
    assert (receipt["accepted"], receipt["blank"], receipt["unmatched_count"]) == (1, 1, 0)
    service.post(f"/v1/labels{query}&source_column=Agent", data=content)
    assert current_labels(service, stamp) == {("default", "billing"), ("u1", "billing")}
    refused = service.post(f"/v1/labels{query}&source_column=Owner", data=content)
    assert (refused.status_code, "`owner`" in refused.text) == (422, True)


@pytest.mark.parametrize(("word", "label"), [("WAHR", "yes"), ("FALSCH", "no"), ("VRAI", "yes"), ("YANLIŞ", "no")])
def test_a_spreadsheets_own_true_and_false_label_a_noul(service, word, label):
    stamp = decide(service, word)
    service.post("/v1/labels", data=f"reference;question;label\n{word};refund;{word}\n".encode())
    assert current_labels(service, stamp) == {("default", label)}


def test_rows_that_change_the_truth_unexpectedly_are_named_with_the_remedy(service):
    decide(service, "three")
    content = "annotator,reference,question,label\nu1,three,team,billing\nu2,three,team,billing\nu3,three,team,sales\n"
    (conflict,) = service.post("/v1/labels?dry_run=true", data=content).json()["conflicting"]
    assert (conflict["row"], "source_column" in conflict["reason"]) == (4, True)
    assert service.post("/v1/labels?source_column=annotator", data=content).json()["accepted"] == 3

    decide(service, "channel")
    record = {"reference": "channel", "question": "team"}
    service.label([record | {"label": "billing", "Source": "Email"}])
    assert "source 'email' says 'billing'" in service.label([record | {"label": "sales"}])["conflicting"][0]["reason"]
    assert service.label([record | {"label": "sales", "source": "email"}])["conflicting_count"] == 0


def test_all_unmatched_rows_are_counted_and_the_first_are_listed(service):
    content = "DecisionID,question,label\n" + "".join(f"{at:032},team,sales\n" for at in range(150))
    receipt = service.post("/v1/labels", data=content * 2).json()
    assert (receipt["unmatched_count"], len(receipt["unmatched"])) == (300, 100)


def test_a_labelled_export_has_a_target_for_every_question(service):
    decide(service, "partly", language="ga")
    service.label([{"reference": "partly", "question": "team", "label": "sales"}])
    row = json.loads(service.cli("export", "--labelled", "--language", "ga").stdout)
    assert row["questions"].keys() == row["response"]["answers"].keys() == row["targets"].keys() == {"team"}


def test_labels_are_idempotent_correctable_and_settled_by_majority(service):
    stamp = decide(service, "vote", language="eo")

    def say(source, label, query="?sampling=random"):
        receipt = service.label(
            [{"decision_id": stamp["decision_id"], "question": "team", "label": label, "source": source}], query
        )
        report = service.get("/admin/report?language=eo").json()
        return receipt["accepted"], receipt["unchanged"], report["overall"]["accuracy"], report["contested"]

    assert say("agent", "sales", "?dry_run=true") == (1, 0, None, 0)
    assert say("agent", "sales") == (1, 0, 0, 0)
    assert say("Agent", "sales") == (0, 1, 0, 0)
    assert say("agent", "billing", "") == (1, 0, 1, 0)
    assert say("qa", "sales") == (1, 0, None, 1)
    assert say("lead", "sales") == (1, 0, 0, 0)
    assert [each["superseded"] for each in labels_of(service, stamp)] == [True, False, False, False]
    assert service.get("/admin/report?language=eo&source=agent").json()["overall"]["accuracy"] == 1


def test_one_bad_row_stores_nothing_and_lists_the_options(service):
    stamp = decide(service, "whole")
    good = {"reference": "whole", "question": "team", "label": "sales"}
    rows = [good] * 3000 + [good | {"label": "legal"}, good | {"loss": -1}, {"question": "team"}]
    reply = service.post("/v1/labels", data="\n".join(map(json.dumps, rows)))
    assert (reply.status_code, [each["loc"] for each in reply.json()["detail"]]) == (422, [[3001], [3002], [3003]])
    assert "'billing', 'sales', 'technical'" in reply.json()["detail"][0]["msg"]
    assert labels_of(service, stamp) == []


def test_the_audit_sample_counts_by_itself_once_it_is_nearly_all_labelled(service):
    stamps = [decide(service, f"audit-{at}", language="la") for at in range(120)]
    drawn = [each["decision_id"] for each in stamps if each["audit"]]

    def queue():
        return [each["id"] for each in service.get("/admin/review-queue?language=la&limit=200").json()["decisions"]]

    def label(ids, question, option, query=""):
        records = [{"decision_id": each, "question": question, "label": option} for each in ids]
        return service.label(records, query)["counted"]["answers"]

    assert label(drawn[::2], "refund", True) == 0
    assert label(drawn, "refund", True) == label(drawn, "team", "billing") == len(drawn)
    assert label(drawn, "urgency", 1, "?sampling=other") == 0
    assert queue() == drawn[::-1], "a label that is set apart must not take its answer out of the sample"
    assert label(drawn[:5], "urgency", 0, "?sampling=audit") == 5
    assert queue() == drawn[:4:-1]
    report = json.loads(service.cli("report", "--json", "--language", "LA").stdout)
    assert report == service.get("/admin/report?language=la").json()
    assert (report["overall"]["n"], report["other_labels"]["n"]) == (2 * len(drawn) + 5, len(drawn) - 5)
    assert service.get("/admin/report?language=la&until=1h").json()["overall"]["n"] == 0


def test_a_wrong_declaration_is_undone_and_a_correction_keeps_a_right_one(service):
    stamp = decide(service, "again", language="cy")
    for label, query in (("sales", "?sampling=random"), ("billing", ""), ("billing", "?sampling=other")):
        service.label([{"reference": "again", "question": "team", "label": label}], query)
    assert [(each["sampling"], each["superseded"]) for each in labels_of(service, stamp)] == [
        ("random", True),
        ("random", True),
        ("other", False),
    ]


def test_a_source_means_the_same_in_the_log_and_in_an_export(serve, tmp_path):
    service = serve()
    for reference in ("shared", "alone"):
        service.decide(REQUEST | {"reference": reference})
    team = {"question": "team", "label": "sales"}
    service.label(
        [
            team | {"reference": "shared", "source": "Lead", "dist": {"sales": 3, "billing": 1}, "loss": 7},
            team | {"reference": "shared", "source": "agent", "dist": {"sales": 1}, "loss": 2},
            team | {"reference": "shared", "source": "bot"},
            team | {"reference": "alone", "source": "LEAD", "dist": {"sales": 1, "technical": 1}},
        ]
    )
    (tmp_path / "all.jsonl").write_text(service.cli("export").stdout)
    (tmp_path / "lead.jsonl").write_text(service.cli("export", "--source", "lEAD").stdout)

    def figures(*words):
        overall = json.loads(service.cli("report", "--json", *words).stdout)["overall"]
        return overall["n"], overall["kl_to_gold"], overall["tvd"], overall["certainty"]["realised_loss"]

    lead = figures("--source", "Lead")
    assert (lead[0], lead[1] > 0, lead[3]) == (2, True, 8)
    assert figures(tmp_path / "all.jsonl", "--source", "LEAD") == pytest.approx(lead)
    assert figures(tmp_path / "lead.jsonl", "--source", "Lead") == pytest.approx(lead)
    assert figures(tmp_path / "all.jsonl", "--source", "Bot") == figures("--source", "bot")


def test_a_decomposed_reference_and_a_missing_loss_are_read(serve):
    service = serve()
    service.decide(REQUEST | {"reference": "Köln-9"})
    content = "reference,question,label,loss\nKo\u0308ln-9,team,sales,N/A\n".encode()
    assert service.post("/v1/labels", data=content).json()["accepted"] == 1
