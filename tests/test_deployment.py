"""The image, the Compose stack and the Kubernetes manifests, as far as they can be checked without an engine."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from urllib.parse import urlsplit

import kubernetes_validate
import pytest
import yaml

from calibrant.settings import ENV_PREFIX, Settings
from tests.support.service import Service, calibrant, environment, free_port
from tests.support.shared import ROOT, need

DOCKER = ROOT / "docker"
DOCKERFILE = (DOCKER / "Dockerfile").read_text().replace("\\\n", "")
SERVICES = yaml.safe_load((DOCKER / "compose.yaml").read_text())["services"]
MANIFESTS = {path.name: list(yaml.safe_load_all(path.read_text())) for path in (DOCKER / "kubernetes").iterdir()}
(KUSTOMIZATION,) = MANIFESTS.pop("kustomization.yaml")
RESOURCES = {
    f"{each['kind']}/{each['metadata']['name']}": each for _, file in sorted(MANIFESTS.items()) for each in file
}
PODS = {
    name: each["spec"].get("jobTemplate", each)["spec"]["template"]
    for name, each in RESOURCES.items()
    if each["kind"] in ("StatefulSet", "CronJob")
}
REPLICA = PODS["StatefulSet/calibrant"]["spec"]
REQUIRED = {
    "CALIBRANT_UPSTREAM": "http://127.0.0.1:9",
    "CALIBRANT_ADMIN_TOKEN": "token",
    "POSTGRES_PASSWORD": "p@ss/w:rd #%40'\"",
    "GRAFANA_PASSWORD": "password",
}
SECRETS = {"PGPASSWORD"} | {
    ENV_PREFIX + name.upper() for name, field in Settings.model_fields.items() if "SecretStr" in str(field.annotation)
}
# The server waits 5 s past the upstream's timeout, and then gives the spool 5 s.
STOPPING_SECONDS = Settings.model_fields["upstream_timeout"].default + 10


def default(setting):
    return Settings.model_fields[setting].default


def instruction(name):
    return re.findall(rf"^{name} (.*)", DOCKERFILE, re.MULTILINE)[-1]


def run(command, **settings):
    """With this Python's programs first on the path, as in the image."""
    path = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    return subprocess.run(command, env=environment(**settings) | path, capture_output=True, text=True, timeout=600)


def command_of(pod):
    (container,) = PODS[pod]["spec"]["containers"]
    return container.get("command", json.loads(instruction("ENTRYPOINT"))) + container.get("args", [])


@pytest.fixture(scope="module")
def service(module_upstream, tmp_path_factory):
    with Service(module_upstream.url, tmp_path_factory.mktemp("deployed") / "data") as running:
        yield running


@pytest.fixture(scope="module")
def compose():
    """Runs `config` with only the variables given, whatever a developer keeps in .env."""
    command = ["docker-compose"] if shutil.which("docker-compose") else ["docker", "compose"]
    works = shutil.which(command[0]) and subprocess.run([*command, "version"], capture_output=True).returncode == 0
    need(works, "docker-compose")

    def config(variables):
        kept = {name: os.environ[name] for name in ("PATH", "HOME") if name in os.environ}
        words = [*command, "--env-file", ".env.example", "-f", "compose.yaml", "config"]
        return subprocess.run(words, env=kept | variables, cwd=DOCKER, capture_output=True, text=True)

    return config


def test_every_variable_is_a_setting():
    files = [path for path in DOCKER.rglob("*") if path.is_file() and path.name != ".env"]
    named = {name.lower() for path in files for name in re.findall(rf"{ENV_PREFIX}(\w+)", path.read_text())}
    assert "upstream" in named
    assert named <= Settings.model_fields.keys()


def test_the_build_context_is_what_the_image_copies():
    copied = {word for line in re.findall(r"^COPY (?!--)(.*)", DOCKERFILE, re.MULTILINE) for word in line.split()[:-1]}
    assert copied == set(re.findall(r"^!(.*)", (ROOT / ".dockerignore").read_text(), re.MULTILINE))
    assert [name for name in copied if not (ROOT / name).exists()] == []


def test_the_image_serves_by_default():
    command = json.loads(instruction("ENTRYPOINT")) + json.loads(instruction("CMD"))
    assert command == command_of("StatefulSet/calibrant")
    assert "--upstream or CALIBRANT_UPSTREAM" in run(command).stderr
    assert int(instruction("EXPOSE")) == default("port")
    assert f"CALIBRANT_DATA_DIR={instruction('VOLUME')}" in instruction("ENV").split()


def test_the_healthcheck_tells_a_live_service_from_none(service):
    command = json.loads(instruction("HEALTHCHECK").partition(" CMD ")[2])
    assert run(command, port=service.port).returncode == 0
    assert run(command, port=free_port()).returncode == 1


def test_compose_gives_the_service_settings_that_it_accepts(compose, monkeypatch):
    done = compose(REQUIRED)
    assert done.returncode == 0, done.stderr
    services = yaml.safe_load(done.stdout)["services"]
    given = services["calibrant"]["environment"]
    assert given["PGPASSWORD"] == services["postgres"]["environment"]["POSTGRES_PASSWORD"]
    assert given["PGPASSWORD"] == REQUIRED["POSTGRES_PASSWORD"]
    for name, value in given.items():
        monkeypatch.setenv(name, value)
    settings = Settings()
    assert urlsplit(settings.url).hostname in services
    assert (settings.upstream_api_key, settings.label_token, settings.workers) == (None, None, 1)


@pytest.mark.parametrize("missing", REQUIRED)
def test_compose_has_no_default_for_a_secret_or_the_upstream(compose, missing):
    done = compose({name: value for name, value in REQUIRED.items() if name != missing})
    assert done.returncode != 0
    # Compose 1 prints the advice, but not always the variable's name.
    advice = re.search(rf"{missing}:\?(.*?)\}}", (DOCKER / "compose.yaml").read_text())[1]
    assert advice in done.stderr


def test_the_example_lists_every_variable_of_compose():
    listed = re.findall(r"^(\w+)=$", (DOCKER / ".env.example").read_text(), re.MULTILINE)
    assert set(listed) == set(re.findall(r"\$\{(\w+)", (DOCKER / "compose.yaml").read_text()))


def test_compose_publishes_on_loopback_only():
    assert {port.split(":")[0] for each in SERVICES.values() for port in each.get("ports", ())} == {"127.0.0.1"}


def test_the_parts_of_the_stack_find_each_other():
    def read(name):
        return yaml.safe_load((DOCKER / name).read_text())

    (job,) = read("prometheus/prometheus.yml")["scrape_configs"]
    (source,) = read("grafana/provisioning/datasources/prometheus.yml")["datasources"]
    (provider,) = read("grafana/provisioning/dashboards/calibrant.yml")["providers"]
    listening = {f"{name}:{port.split(':')[-1]}" for name, each in SERVICES.items() for port in each.get("ports", ())}
    assert {*job["static_configs"][0]["targets"], urlsplit(source["url"]).netloc} <= listening
    mounts = [volume.split(":") for each in SERVICES.values() for volume in each["volumes"]]
    folders = {inside: DOCKER / outside for outside, inside, *_ in mounts if outside.startswith(".")}
    assert all(folder.is_dir() for folder in folders.values())
    assert (folders[provider["options"]["path"]] / "calibrant.json").is_file()


def test_a_stop_waits_for_the_slowest_decision():
    (container,) = REPLICA["containers"]
    drain = next(int(each["value"]) for each in container["env"] if each["name"] == "CALIBRANT_DRAIN_SECONDS")
    assert REPLICA["terminationGracePeriodSeconds"] > drain + STOPPING_SECONDS
    assert int(SERVICES["calibrant"]["stop_grace_period"].removesuffix("s")) > STOPPING_SECONDS


@pytest.mark.parametrize("name", RESOURCES)
def test_a_resource_fits_the_kubernetes_schema(name):
    version = kubernetes_validate.latest_version()
    assert version.startswith(kubernetes_validate.validate(RESOURCES[name], version, strict=True))


def test_the_kustomization_lists_every_manifest_and_image():
    assert set(KUSTOMIZATION["resources"]) == MANIFESTS.keys()
    used = {container["image"] for pod in PODS.values() for container in pod["spec"]["containers"]}
    assert used == {image["name"] for image in KUSTOMIZATION["images"]}


@pytest.mark.parametrize("name", [name for name, each in RESOURCES.items() if "selector" in each["spec"]])
def test_a_selector_finds_the_replicas_and_no_job(name):
    selector = RESOURCES[name]["spec"]["selector"]
    labels = selector.get("matchLabels", selector).items()
    assert [name for name, pod in PODS.items() if labels <= pod["metadata"]["labels"].items()] == [
        "StatefulSet/calibrant"
    ]


@pytest.mark.parametrize("name", PODS)
def test_a_pod_is_confined_and_holds_no_secret(name):
    pod = PODS[name]["spec"]
    (container,) = pod["containers"]
    assert pod["enableServiceLinks"] is False
    assert pod["securityContext"]["runAsUser"] == int(instruction("USER").split(":")[0]) != 0
    assert container["securityContext"]["readOnlyRootFilesystem"] is True
    assert {each["mountPath"] for each in container["volumeMounts"]} == {instruction("VOLUME"), "/tmp"}
    literals = [each.split("=")[0] for each in KUSTOMIZATION["configMapGenerator"][0]["literals"]]
    assert SECRETS.isdisjoint(literals + [each["name"] for each in container["env"] if "value" in each])


def test_a_replica_has_room_for_a_full_spool():
    (claim,) = RESOURCES["StatefulSet/calibrant"]["spec"]["volumeClaimTemplates"]
    assert int(claim["spec"]["resources"]["requests"]["storage"].removesuffix("Gi")) << 30 > default("max_spool_bytes")


@pytest.mark.parametrize("probe", ["startupProbe", "livenessProbe", "readinessProbe"])
def test_a_probe_is_answered_without_a_token(service, probe):
    (container,) = REPLICA["containers"]
    asked = container[probe]["httpGet"]
    assert {"name": asked["port"], "containerPort": default("port")} in container["ports"]
    assert service.get(asked["path"], token=None).status_code == 200


@pytest.mark.parametrize(("job", "says"), [("recalibrate", "declined"), ("prune", "deleted 0 decisions")])
def test_a_cron_job_fails_without_a_log_and_succeeds_with_nothing_to_do(tmp_path, job, says):
    command = command_of(f"CronJob/calibrant-{job}")
    assert run(command, data_dir=tmp_path).returncode == 1
    calibrant("migrate", data_dir=tmp_path)
    done = run(command, data_dir=tmp_path)
    assert done.returncode == 0, done.stderr
    assert says in done.stdout.lower()
