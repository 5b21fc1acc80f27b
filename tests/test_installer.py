"""The set-up scripts and their pins."""

import json
import re
import tomllib

import pytest

from scripts import installer

NPM_PINS = [pin for pin in installer.pins_in(installer.SERVERS) if installer.is_npm(pin)]


def names(requirements):
    return {re.sub(r"[._]", "-", re.match(r"[\w.-]*", line).group().lower()) for line in requirements}


def test_every_dependency_is_pinned():
    settings = tomllib.loads((installer.ROOT / "pyproject.toml").read_text())
    project = settings["project"]
    extras = project.get("optional-dependencies", {}).values()
    groups = [project["dependencies"], *extras, settings["dependency-groups"]["dev"]]
    wanted = names(line for group in groups for line in group) - {project["name"]}

    assert wanted - names(installer.REQUIREMENTS.read_text().splitlines()) == set(), "run scripts/pin"


@pytest.mark.parametrize("pin", NPM_PINS, ids=lambda pin: pin.name)
def test_a_lock_holds_hashes_and_no_download_address(pin):
    packages = json.loads((pin / "package-lock.json").read_text())["packages"]
    del packages[""]

    assert packages
    assert [name for name, entry in packages.items() if "resolved" in entry or "integrity" not in entry] == []


def test_pips_mirror_and_certificate_reach_uv():
    pip_config = (
        ":env:.index-url='http://127.0.0.1:1/env?a=b'\n"
        "global.cert='/etc/company.pem'\n"
        "global.extra-index-url='\\nhttp://127.0.0.1:1/a\\nhttp://127.0.0.1:1/b'\n"
        "global.index-url='http://127.0.0.1:1/file'\n"
    )

    assert installer.uv_settings(pip_config) == {
        "UV_INDEX_URL": "http://127.0.0.1:1/env?a=b",
        "SSL_CERT_FILE": "/etc/company.pem",
        "UV_EXTRA_INDEX_URL": "http://127.0.0.1:1/a http://127.0.0.1:1/b",
        "UV_INDEX_STRATEGY": "unsafe-best-match",
    }


def test_a_pin_is_installed_once_until_its_lock_changes(tmp_path, monkeypatch):
    monkeypatch.setattr(installer, "CACHE", tmp_path / "cache")
    pin = tmp_path / "servers" / "empty"
    pin.mkdir(parents=True)
    (pin / "requirements.txt").write_text("")
    installer.concurrently([lambda: installer.install(pin)] * 3)
    marker = installer.install(pin) / "marker"
    marker.touch()

    installer.install(pin)
    assert marker.exists()

    (pin / "requirements.txt").write_text("# changed\n")
    assert installer.install(pin).is_dir()
    assert not marker.exists()
