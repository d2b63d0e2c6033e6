"""Holds the files in deploy/ to the product, and to each other. Neither Docker nor systemd runs here."""

import configparser
import json
import shlex
import tomllib
from pathlib import Path

import httpx
import pytest
import yaml

from monitor.config import load_config
from tests.support import serving
from tests.support.paths import ROOT
from tests.support.receivers import eventually, free_address, program, running, wait_until_up
from tests.support.site import Site, linemon

SYSTEMD, COMPOSE = ROOT / "deploy/systemd", ROOT / "deploy/compose"
SERVICES = yaml.safe_load((COMPOSE / "compose.yaml").read_text())["services"]
TOKEN = "a-long-random-text"


@pytest.fixture(autouse=True)
def _token(monkeypatch):
    monkeypatch.setenv("LINEMON_TOKEN", TOKEN)


@pytest.fixture
def unit():
    parser = configparser.ConfigParser(interpolation=None)
    parser.read(SYSTEMD / "linemon.service")
    return parser["Service"]


def mounts(service):
    """What is at each path in the container."""
    return {target: source for source, target, *_ in (volume.split(":") for volume in SERVICES[service]["volumes"])}


def folders_written(config_file):
    config = load_config(config_file)
    return {str(path.parent) for path in (Path(config.store_url.removeprefix("sqlite:///")), config.report.folder)}


def moved(text, places):
    for old, new in places.items():
        assert old in text
        text = text.replace(old, str(new))
    return text


def test_the_units_command_exists_and_its_config_writes_only_to_the_state_folder(unit):
    _, *arguments = shlex.split(unit["ExecStart"])
    assert linemon(*arguments, "--help").status == 0
    assert folders_written(SYSTEMD / "linemon.toml") == {f"/var/lib/{unit['StateDirectory']}"}


def test_the_container_finds_its_config_and_writes_only_to_its_volume():
    at = {source: target for target, source in mounts("linemon").items()}
    assert f"LINEMON_CONFIG={at['./linemon.toml']}\n" in (COMPOSE / "Dockerfile").read_text()
    assert folders_written(COMPOSE / "linemon.toml") == {at["store"]}


def test_the_image_is_built_from_all_that_the_wheel_needs():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    needed = {project["project"]["readme"], *project["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"]}
    assert {f"!{name}" for name in needed} <= set((COMPOSE / "Dockerfile.dockerignore").read_text().split())


@pytest.fixture
def exported(tmp_path):
    (volume,) = mounts("export")
    assert mounts("grafana")[volume] == mounts("prometheus")[volume] == "export"
    folder = tmp_path / "export"
    ran = linemon(*(folder if word == volume else word for word in SERVICES["export"]["command"]))
    assert ran.status == 0, ran.err
    return volume, folder


def test_grafana_is_pointed_at_the_exported_dashboards_and_at_prometheus(exported):
    volume, folder = exported
    provisioning = Path(moved(SERVICES["grafana"]["environment"]["GF_PATHS_PROVISIONING"], {volume: folder}))
    (provider,) = yaml.safe_load((provisioning / "dashboards/linemon.yml").read_text())["providers"]
    (source,) = yaml.safe_load((provisioning / "datasources/linemon.yml").read_text())["datasources"]
    assert len(list(Path(provider["options"]["path"]).glob("*.json"))) == 3
    assert source["url"] == "http://prometheus:9090"


def test_prometheus_loads_the_rules_and_scrapes_linemon_with_its_token(exported, tmp_path, unavailable):
    binary, (volume, folder) = program(unavailable, "prometheus"), exported
    server = load_config(COMPOSE / "linemon.toml").server
    places = {"/var/lib/linemon": tmp_path, server.address: "127.0.0.1:0"}
    (tmp_path / "linemon.toml").write_text(moved((COMPOSE / "linemon.toml").read_text(), places))
    (secret,) = SERVICES["prometheus"]["secrets"]
    (tmp_path / secret).write_text(TOKEN)
    config, log, address = tmp_path / "prometheus.yml", tmp_path / "prometheus.log", free_address()
    with serving.running(Site.existing(tmp_path)) as service:
        target = service.url.removeprefix("http://")
        places = {volume: folder, "/run/secrets": tmp_path, f"linemon:{server.port}": target, "30s": "1s"}
        config.write_text(moved((COMPOSE / "prometheus.yml").read_text(), places))
        places = {"=/etc/prometheus/": f"={tmp_path}/", "=/prometheus": f"={tmp_path}/data"}
        options = json.loads(moved(json.dumps(SERVICES["prometheus"]["command"]), places))
        with running([binary, *options, f"--web.listen-address={address}"], log) as process:
            wait_until_up(process, f"http://{address}/-/ready", log)
            api = f"http://{address}/api/v1"
            eventually(lambda: httpx.get(f"{api}/query?query=linemon_build_info").json()["data"]["result"])
            rules = [rule for group in httpx.get(f"{api}/rules").json()["data"]["groups"] for rule in group["rules"]]
        assert 'absent(up{job="linemon"})' in [rule["query"] for rule in rules]
        assert httpx.get(f"{service.url}/metrics").status_code == 401
