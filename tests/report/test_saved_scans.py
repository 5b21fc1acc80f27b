"""Saved lists through the command itself."""

import gzip
import json
from importlib.resources import files

import jsonschema_rs

from tests.support.cli import run_cli

TOOLS = [{"name": "find", "description": "Find a note.", "inputSchema": {"type": "object"}}]


def test_a_piped_list_gives_a_scan_that_scans_to_itself():
    piped = gzip.compress(json.dumps(TOOLS).replace('"object"', '"object", "default": NaN').encode("utf-16"))
    first = run_cli("scan", "-", "--format", "json", input=piped).json
    jsonschema_rs.validate(json.loads(files("mcpcaliper.report").joinpath("schemas/scan.json").read_text()), first)
    assert "wire" in {finding["category"] for finding in first["servers"][0]["findings"]}

    first["servers"][0] |= {"measured_at": "2020-01-31T12:00:00Z", "liveness": "live", "address": "node notes.js"}
    assert run_cli("scan", "-", "--format", "json", input=json.dumps(first)).json == first


def test_a_bad_file_in_a_folder_is_exit_2_after_the_table(tmp_path):
    (tmp_path / "good.json").write_text(json.dumps(TOOLS))
    (tmp_path / "bad.json").write_text("{")
    result = run_cli("scan", tmp_path)
    assert result.code == 2
    assert result.stdout.startswith("NOT MEASURED  2 servers · 1 passed · 1 not measured")


def test_an_error_that_quotes_the_file_sends_no_control_character():
    result = run_cli("scan", "-", input=json.dumps({"\x9b2J\u202e": 1}))
    assert result.code == 2
    assert r"\x9b2J\u202e" in result.stderr
