"""The alerts and the Grafana dashboard, against a real Prometheus that scrapes a real service."""

import json
import math
import re
import subprocess
from contextlib import contextmanager, suppress
from itertools import combinations

import pytest
import requests
import yaml

from tests.support.service import Service, calibrant, eventually, free_port
from tests.support.shared import ROOT, program
from tests.support.upstream import REQUEST, labels_for, replaying
from tests.support.worlds import World, seeded, write_rows

FOLDER = ROOT / "docker" / "prometheus"
RULES = [rule for group in yaml.safe_load((FOLDER / "alerts.yml").read_text())["groups"] for rule in group["rules"]]
DASHBOARD = json.loads((ROOT / "docker/grafana/dashboards/calibrant.json").read_text())
QUERIES = {
    f"{panel['title']} {target['refId']}": target["expr"]
    for panel in DASHBOARD["panels"]
    for target in panel.get("targets", ())
}
VARIABLES = {"$job": "calibrant", "$group": ".*", "$__rate_interval": "5m"}
each_rule = pytest.mark.parametrize("rule", RULES, ids=lambda rule: rule["alert"])


def promtool(*words, text=None):
    done = subprocess.run([program("promtool"), *words], input=text, capture_output=True, text=True, cwd=FOLDER)
    return done.returncode, done.stdout + done.stderr


class Prometheus:
    def __init__(self):
        self.address = f"127.0.0.1:{free_port()}"
        self._http = requests.Session()
        self._http.trust_env = False

    @contextmanager
    def scraping(self, service, folder):
        """With the shipped configuration, but for its target and its pace."""
        config = yaml.safe_load((FOLDER / "prometheus.yml").read_text())
        config["global"] = {"scrape_interval": "1s", "evaluation_interval": "1s"}
        config["rule_files"] = [str(FOLDER / name) for name in config["rule_files"]]
        (job,) = config["scrape_configs"]
        job["static_configs"] = [{"targets": [f"127.0.0.1:{service.port}"]}]
        (folder / "prometheus.yml").write_text(yaml.safe_dump(config))
        command = [program("prometheus"), "--config.file=prometheus.yml", "--storage.tsdb.path=series"]
        with subprocess.Popen([*command, f"--web.listen-address={self.address}"], cwd=folder) as process:

            def has_scraped():
                assert process.poll() is None
                with suppress(requests.ConnectionError):
                    return self._get("-/ready").ok and self.query("up == 1")

            try:
                eventually(has_scraped, 90)
                yield self
            finally:
                process.kill()

    def api(self, path, **parameters):
        reply = self._get(f"api/v1/{path}", **parameters)
        assert reply.ok, reply.text
        return reply.json()["data"]

    def query(self, expression):
        for name, value in VARIABLES.items():
            expression = expression.replace(name, value)
        return self.api("query", query=expression)["result"]

    def _get(self, path, **parameters):
        return self._http.get(f"http://{self.address}/{path}", params=parameters, timeout=60)


@pytest.fixture(scope="module")
def service(module_upstream, tmp_path_factory):
    folder = tmp_path_factory.mktemp("service")
    rows = write_rows(folder / "rows.jsonl", World().rows(seeded(1), 1500))
    calibrant("fit", rows, "--out", folder / "calibration.json")
    with Service(module_upstream.url, folder / "data", audit_rate=0.5) as running:
        running.upload((folder / "calibration.json").read_bytes())
        yield running


@pytest.fixture(scope="module")
def prometheus(service, module_upstream, tmp_path_factory):
    """It has seen the service idle, then with labelled traffic, a few notes and a few upstream errors."""
    with Prometheus().scraping(service, tmp_path_factory.mktemp("prometheus")) as server:
        rows = World().rows(seeded(2), 400)
        asks = {"coverage": 0.9, "max_error": 0.2, "recall": {"q": {"o001": 0.6}}}
        service.decide_all([replaying(row, reference=row["id"], **asks) for row in rows])
        service.label(labels_for(rows))
        service.decide_all([replaying(row, coverage=0.9) for row in World(model="other").rows(seeded(3), 3)])
        module_upstream.script = lambda exchange: exchange.reply(503, b"{}")
        assert [service.ask(REQUEST).status_code for _ in range(3)] == [503] * 3
        module_upstream.script = None
        # A rate needs two scrapes of its series.
        last = 'count_over_time(calibrant_requests_total{status="503"}[5m]) > 1'
        for awaited in (last, "calibrant_observed_labels", "calibrant_drift_score"):
            eventually(lambda awaited=awaited: server.query(awaited))
        yield server


@pytest.mark.parametrize("words", ["check config prometheus.yml", "test rules alerts.test.yml"])
def test_promtool_accepts_the_files(words):
    status, output = promtool(*words.split())
    assert status == 0, output


@each_rule
def test_an_alert_is_held_rated_and_says_what_to_do(rule):
    assert re.fullmatch(r"[1-9]\d*m", rule["for"])
    assert rule["labels"]["severity"] in ("warning", "critical")
    assert rule["annotations"]["summary"].endswith(".")
    assert rule["annotations"]["description"].endswith(".")


@each_rule
def test_an_alert_is_tested_both_quiet_and_firing_once(rule):
    tests = yaml.safe_load((FOLDER / "alerts.test.yml").read_text())["tests"]
    cases = [case for test in tests for case in test["alert_rule_test"] if case["alertname"] == rule["alert"]]
    assert {len(case.get("exp_alerts", ())) for case in cases} == {0, 1}


@each_rule
def test_an_alert_selects_series_that_the_service_has(prometheus, rule):
    selectors = re.findall(r"\b(?:calibrant_\w+|up\b)(?:\{.*?\})?", rule["expr"])
    assert selectors
    assert [each for each in selectors if not prometheus.query(each)] == []


@each_rule
def test_an_alert_is_quiet_on_a_healthy_service(prometheus, rule):
    assert prometheus.query(rule["expr"]) == []


def test_the_alerts_cover_every_alarm_signal(prometheus):
    watched = re.findall(r'signal=~?"(.*?)"', " ".join(rule["expr"] for rule in RULES))
    assert set(prometheus.api("label/signal/values")) == set("|".join(watched).split("|"))


def test_promtool_accepts_the_metrics(prometheus, service):
    assert promtool("check", "metrics", text=service.get("/metrics").text) == (0, "")


@pytest.mark.parametrize("name", QUERIES)
def test_a_dashboard_query_returns_numbers(prometheus, name):
    values = [float(series["value"][1]) for series in prometheus.query(QUERIES[name])]
    assert values
    assert all(map(math.isfinite, values))


def test_legends_and_variables_name_real_labels(prometheus):
    wanted = [
        (target["expr"], label)
        for panel in DASHBOARD["panels"]
        for target in panel.get("targets", ())
        for label in re.findall(r"\{\{(\w+)\}\}", target["legendFormat"])
    ] + [
        re.fullmatch(r"label_values\((.+), (\w+)\)", variable["query"]).groups()
        for variable in DASHBOARD["templating"]["list"]
        if variable["type"] == "query"
    ]
    for expression, label in wanted:
        assert {label in series["metric"] for series in prometheus.query(expression)} == {True}, (expression, label)


def test_panels_fit_the_grid_and_do_not_overlap():
    def overlap(one, other):
        return all(one[at] < other[at] + other[by] and other[at] < one[at] + one[by] for at, by in ("xw", "yh"))

    places = [panel["gridPos"] for panel in DASHBOARD["panels"]]
    assert max(each["x"] + each["w"] for each in places) == 24
    assert [pair for pair in combinations(places, 2) if overlap(*pair)] == []
