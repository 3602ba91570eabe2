"""Tables in every form give what the same rows give as JSON Lines, or say what is wrong."""

import gzip
import json
import re
import subprocess

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import calibrant
from calibrant.rows.inputs import Inputs
from calibrant.rows.row import LeftOut
from tests.support import helpdesk
from tests.support.helpdesk import MODEL, QUESTIONS
from tests.support.service import COMMAND
from tests.support.service import calibrant as command
from tests.support.tables import as_csv, records_of, tickets_table
from tests.support.upstream import replaying
from tests.support.worlds import write_rows

ROWS = helpdesk.tickets(120, seed=11)
RECORDS = records_of(ROWS, QUESTIONS)
# With no Turkish, so that Excel's Western encoding can hold it.
TEAM = [record | {"text": f"Grüße, „{record['id']}“\nkostet 5 €"} for record in tickets_table(30, seed=12)]
KNOWN = {"questions": QUESTIONS, "model": MODEL}


def read(rows, **known):
    """All that a fit or a report is given, but for the name and the size of each decision."""
    answers = [answer for row in Inputs(rows, **known) for answer in row.labelled(LeftOut(), raw_only=True)]
    assert answers
    return [answer._replace(decision="", siblings=0) for answer in answers]


def saved(tmp_path, content, name="table.csv"):
    (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return tmp_path / name


def parquet(tmp_path):
    pd.DataFrame(RECORDS).assign(received=pd.Timestamp("2027-01-01")).to_parquet(tmp_path / "table.parquet")
    return tmp_path / "table.parquet"


FORMS = {
    "records": lambda _: RECORDS,
    "a generator of records": lambda _: iter(RECORDS),
    "a DataFrame's records": lambda _: pd.DataFrame(RECORDS).to_dict("records"),
    "pandas": lambda _: pd.DataFrame(RECORDS),
    "pandas with pd.NA and an index": lambda _: pd.DataFrame(RECORDS).convert_dtypes().set_index("id"),
    "pandas of whole rows": lambda _: pd.DataFrame(ROWS),
    "Polars": lambda _: pl.DataFrame(RECORDS),
    "Arrow": lambda _: pa.Table.from_pandas(pd.DataFrame(RECORDS)),
    "CSV": lambda folder: saved(folder, as_csv(RECORDS)),
    "gzip under any name": lambda folder: saved(folder, gzip.compress(as_csv(RECORDS).encode())),
    "Parquet": parquet,
    "a JSON array of rows": lambda folder: saved(folder, json.dumps(ROWS, indent=2)),
    "a JSON array of records": lambda folder: saved(folder, json.dumps(RECORDS)),
    "JSON Lines of records": lambda folder: write_rows(folder / "table.jsonl", RECORDS),
    "several kinds at once": lambda folder: [
        saved(folder, as_csv(RECORDS[:90])),
        pd.DataFrame(RECORDS[90:180]),
        write_rows(folder / "rest.jsonl", ROWS[60:]),
    ],
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_reads_as_the_same_rows(tmp_path, form):
    assert read(FORMS[form](tmp_path), **KNOWN) == read(ROWS)


def test_a_table_gives_the_same_file_as_rows_and_serves_live_traffic(serve, tmp_path):
    (tmp_path / "questions.json").write_text(json.dumps(QUESTIONS))
    saved(tmp_path, as_csv(RECORDS[:150]), "a.csv")
    flags = ["--questions", "questions.json", "--model", MODEL]
    piped = subprocess.run(
        [*COMMAND, "fit", "a.csv", "-", "--out", "c.json", *flags],
        input=as_csv(RECORDS[150:]).encode(),
        capture_output=True,
        cwd=tmp_path,
    )
    assert (piped.returncode, piped.stderr) == (0, b"")
    assert (tmp_path / "c.json").read_bytes() == calibrant.fit(ROWS).content

    applied = command("apply", "c.json", "a.csv", "--coverage", "0.9", *flags, cwd=tmp_path).stdout.splitlines()
    served = serve(calibration=tmp_path / "c.json").decide(replaying(ROWS[0], coverage=0.9))["answers"]
    for line, name in zip(applied, QUESTIONS, strict=False):
        answer = json.loads(line)["response"]["answers"][name]
        assert answer["coverage"] == 0.9
        assert answer.items() <= served[name].items()
    reported = command("report", "a.csv", "--calibration", "c.json", "--json", *flags, cwd=tmp_path).stdout
    assert json.loads(reported)["overall"]["sets"][1]["n"] == 150


def test_without_questions_or_model_it_says_so_and_still_serves_tables(tmp_path):
    table = saved(tmp_path, as_csv(RECORDS))
    done = command("fit", table, "--out", tmp_path / "c.json")
    assert "to serve live traffic, it needs --questions FILE and --model NAME" in done.stderr
    with pytest.warns(calibrant.Notice, match="it needs --model NAME"):
        calibrant.fit(table, questions=QUESTIONS)
    groups = calibrant.report(table, tmp_path / "c.json").groups
    assert {(group.question, group.type) for group in groups} == {
        ("team", "choice"),
        ("urgency", "choice"),
        ("refund", "noul"),
    }
    assert {answer.name: len(answer.raw) for answer in read(table)} == {"team": 6, "urgency": 4, "refund": 2}
    with pytest.warns(calibrant.Notice, match="no answer got a promise .* same --questions and --model"):
        calibrant.apply(table, calibrant.fit(ROWS), coverage=0.9)


def with_header(change):
    header, _, body = as_csv(TEAM).partition("\n")
    return f"{change(header)}\n{body}"


def with_numbers(write, **dialect):
    changed = [{key: write(value) if key[:2] == "p_" else value for key, value in each.items()} for each in TEAM]
    return as_csv(changed, **dialect)


SAVED_AS = {
    "BOM and CRLF": "\ufeff" + as_csv(TEAM).replace("\n", "\r\n"),
    "CR": as_csv(TEAM).replace("\n", "\r"),
    "UTF-16 with tabs": as_csv(TEAM, delimiter="\t").encode("utf-16"),
    "Windows-1252": as_csv(TEAM).encode("cp1252"),
    "semicolons and decimal commas": with_numbers(lambda share: str(share).replace(".", ","), delimiter=";"),
    "percentages": with_numbers(lambda share: f"{share:.0%}"),
    "blanks for zeros": with_numbers(lambda share: share or ""),
    "NA for zeros": with_numbers(lambda share: share or "NA"),
    "capitals": with_header(str.upper),
    "a prettified header": with_header(lambda header: header.replace("_", " ").title()),
    "titles and empty rows": "sep=,\nTickets, March\n\n" + as_csv(TEAM) + "\n,,,\n",
    "joined exports": as_csv(TEAM[:10]) + "\ufeff" + as_csv(TEAM[10:]),
    "an index and other columns": as_csv([{"": at, "Notes": "p_x"} | each for at, each in enumerate(TEAM)]),
    "labels in capitals": as_csv([each | {"label": f" {each['label'].upper()} "} for each in TEAM]),
}


@pytest.mark.parametrize("known", [{}, KNOWN], ids=["alone", "with questions"])
@pytest.mark.parametrize("way", SAVED_AS)
def test_a_table_as_people_save_it(tmp_path, way, known):
    assert read(saved(tmp_path, SAVED_AS[way]), **known) == read(TEAM, **known)


@given(st.text(st.characters(exclude_categories=["Cs"], exclude_characters="\r"), min_size=1))
def test_utf8_is_never_taken_for_another_encoding(tmp_path, state):
    records = [{"label": "no", "noul": 0.25, "lang": "en", "text": state}] * 3
    assert read(saved(tmp_path, as_csv(records)))[0].state == state


def test_lines_with_no_id_are_numbered_as_if_there_were_one_clean_file(tmp_path):
    unnamed = [{key: value for key, value in each.items() if key != "id"} for each in TEAM]
    parts = [saved(tmp_path, "Title\n\n" + as_csv(unnamed[:7]), "a"), saved(tmp_path, as_csv(unnamed[7:]), "b")]
    assert [answer.item for answer in read(parts)] == [f"line {number}" for number in range(1, 31)]
    with pytest.raises(calibrant.Invalid, match="given twice"):
        read([parts[0], tmp_path / "." / "a"])


def test_an_id_and_a_question_are_the_same_however_a_line_spells_them():
    lines = [
        {"id": "1042", "question": "team", "model": "1.0", "label": "a", "p_a": 1, "p_b": ""},
        {"id": "1042.0", "question": " TEAM", "model": "1.0", "label": "a", "p_a": 0.5, "p_b": 0.5},
        {"id": 1042.0, "question": "Team", "model": 1.0, "label": "a", "p_a": "", "p_b": 1},
    ]
    ((item, traffic),) = {(answer.item, answer.traffic) for answer in read(lines)}
    assert (item, traffic.model, traffic.question.options) == ("1042", "1.0", ("a", "b"))


@pytest.mark.parametrize("blank", ["", " ", None, float("nan"), "NA"])
def test_a_blank_label_is_skipped_and_counted(blank):
    with pytest.warns(calibrant.Notice, match="^2 answers are left out, since their label is blank"):
        assert calibrant.report([*TEAM[2:], *(each | {"label": blank} for each in TEAM[:2])]).overall.n == 28
    rows = [ROWS[0], ROWS[1] | {"targets": {"team": {"label": blank}, "refund": blank}}]
    with pytest.warns(calibrant.Notice, match="^2 answers are left out"):
        assert calibrant.report(rows).overall.n == 3


def test_a_missing_name_is_no_name(tmp_path):
    as_r_writes = [each | {"item": "NA", "lang": "NA", "model": "NA", "random": "NA"} for each in TEAM]
    without = [{key: value for key, value in each.items() if key != "lang"} for each in TEAM]
    assert read(saved(tmp_path, as_csv(as_r_writes)), **KNOWN) == read(without, **KNOWN)


@pytest.mark.parametrize(
    ("line", "raw", "gold"),
    [
        ({"p_a": np.float32(1.0000001), "p_b": 1 - 0.9 - 0.1, "label": "b"}, [1, 0], 1),
        ({"p_0": 0.25, "p_1": 0.75, "label": True}, [0.25, 0.75], 1),
        ({"p_yes": 0.75, "label": 0}, [0.25, 0.75], 0),
        ({"noul": 0.75, "label": "no", "response": "Dear customer", "text": b"Hello"}, [0.25, 0.75], 0),
        ({"noul": 0.75, "label": "no", "text": pd.Timestamp("2027-01-01")}, [0.25, 0.75], 0),
    ],
)
def test_what_ordinary_frames_hold(line, raw, gold):
    for table in ([line], pd.DataFrame([line])):
        (answer,) = read(table)
        assert (answer.raw, answer.truth.gold) == (raw, gold)


def test_a_line_that_may_be_cut_short_is_not_scaled_up_in_silence(tmp_path):
    table = saved(tmp_path, "label,p_a,p_b,p_c\na,0.5,0.3,0.2\nc,0.1")
    with pytest.warns(calibrant.Notice, match="1 lines sum well below 1"):
        calibrant.report(table)
    with pytest.warns(calibrant.Notice, match="1 lines sum well below 1"):
        calibrant.apply(table, calibrant.Calibration(b'{"temperatures": {"default": 2}}'))


@pytest.mark.filterwarnings("ignore:this calibration serves only tables")
def test_a_few_sparse_lines_get_what_the_table_was_fitted_for_and_labels_match_their_sets():
    calibration = calibrant.fit(records_of(ROWS))
    line = {"question": "team", "lang": "en", "label": " SALES"} | {f"p_{team}": None for team in helpdesk.TEAMS}
    for _ in range(2):
        rows = calibrant.apply([line | {"p_sales": 1.0}], calibration, coverage=np.float32(0.9))
        (record,) = rows.records()
        assert (record["coverage"], record["label"], record["set"][0]) == (0.9, "sales", "sales")
        rows[0]["questions"]["team"]["criteria"].clear()


def test_an_option_called_none_is_no_blank():
    (answer,) = read([{"label": "None", "p_none": 0.4, "p_some": 0.6}])
    assert answer.traffic.question.options[answer.truth.gold] == "none"


def test_apply_keeps_a_record_for_each_line_and_they_cannot_be_fitted_again():
    frame = pd.DataFrame([TEAM[0], {}, {"id": "unanswered", "text": "Hello", "question": "team"}, TEAM[1]])
    records = calibrant.apply(frame, calibrant.fit(ROWS), coverage=0.9, **KNOWN).records()
    assert [(each.get("id"), each.get("note")) for each in records] == [
        (TEAM[0]["id"], None),
        (None, None),
        ("unanswered", "not_calibratable"),
        (TEAM[1]["id"], None),
    ]
    with pytest.raises(calibrant.Invalid, match="already calibrated"):
        calibrant.fit(pd.DataFrame(records))


def test_a_table_of_texts_and_labels_is_answered_by_the_model(upstream, tmp_path):
    recorded = {row["state"]: row["response"] for row in ROWS}
    upstream.script = lambda asked: asked.reply(200, json.dumps(recorded[json.loads(asked.body)["state"]]).encode())
    table = [{key: each[key] for key in ("id", "text", "lang", "label")} for each in records_of(ROWS)]
    options = {"questions": {"team": QUESTIONS["team"]}, "model": MODEL, "answers": tmp_path / "kept.jsonl"}
    with pytest.warns(calibrant.Notice, match="label is blank"):
        asked = calibrant.fit([*table, {"text": "Not worth asking"}], upstream=upstream.url, **options)
    assert asked.content == calibrant.fit(records_of(ROWS), **KNOWN).content
    assert [json.loads(each.body)["model"] for each in upstream.received] == [MODEL] * len(ROWS)


@pytest.mark.parametrize(
    ("content", "questions", "cause"),
    [
        ("label,a,b\nx,0.5,0.5\n", None, "a table needs `label`, and either `p_<option>`"),
        ("label,text\nx,Hello\n", None, "--questions and --upstream"),
        ("label,p_a,p_b\na,0.5,0.5\nc,0.5,0.5\n", None, "line 3: the label of 'question': 'c' is not an option"),
        ("label,p_a,p_b\na,70,30\n", None, "line 2: 70 is no probability"),
        ("label,p_a,p_b\na,-0.2,0.9\n", None, "-0.2 is no probability"),
        ("label,p_a,p_b\na,high,0.1\n", None, "'high' is not a number"),
        ("label,p_a,p_b,p_max\na,0.7,0.3,0.7\n", None, "sum to 1.7"),
        ("label,p_a,p_b\na,0.4,0.1\n", None, "sum to 0.5; add the p_ column"),
        ("label,p_a,p_b\na,0,7,0,3\n", None, "row 2 has more cells than the header"),
        ("label,p_a,p_a\na,0.7,0.3\n", None, "'p_a' and 'p_a' mean the same"),
        ("label,noul,state,text\nyes,0.7,open,Hello\n", None, "'state' and 'text' mean the same"),
        ("label,noul,p_a\nyes,0.7,0.3\n", None, "both `noul` and p_ columns"),
        ("label,noul,lang\nyes,0.7,Türkçe\n", None, "language tag"),
        ("label,noul,random\nyes,0.7,0.37\n", None, "`random` must be true or false"),
        ("label,noul\nyes,0.7\n", QUESTIONS, "say in a column `question`"),
        ("label,noul,question\nyes,0.7,fraud\n", QUESTIONS, "'fraud' names no question"),
        ("label,p_0,p_1,p_2,question\n1,0.7,0.3,0,urgency\n", QUESTIONS, "'3' of 'urgency' has no column"),
        ("label,p_0,p_1,p_2,p_3,p_4,question\n1,0.7,0,0,0,0.3,urgency\n", QUESTIONS, "p_4 is no option"),
        ("label,noul\nyes,0.7\n", {"refund": "Is it due?"}, "must map each name to its question"),
        (b"PK\x03\x04", None, "save the sheet as CSV"),
        (b"PAR1 cut short", None, "damaged Parquet"),
        (gzip.compress(b"label,noul\nyes,0.7\n", mtime=0)[:-9], None, "damaged gzip"),
    ],
)
def test_a_bad_table_names_the_cause(tmp_path, content, questions, cause):
    with pytest.raises(calibrant.Invalid, match=re.escape(cause)):
        calibrant.report(saved(tmp_path, content), questions=questions)
