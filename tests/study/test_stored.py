"""A study that format 1 wrote opens whole. Never rewrite the stored file: add one for each new format."""

import json
import shutil

import pytest

from tests.support.cli import run_cli
from tests.support.paths import ROOT


@pytest.fixture
def stage(tmp_path):
    shutil.copytree(ROOT / "tests" / "stored" / "format-1" / "study", tmp_path / "study")
    return lambda name, *options: run_cli("study", name, "study", *options, "--format", "json", cwd=tmp_path).json


def test_its_figures_are_as_they_were(stage):
    outcomes = {"listed": 2, "needs-credentials": 1, "skipped": 1}
    assert stage("census", "--compare")["deployment"] == {"package": 0, "remote": 3, "both": 0, "none": 1}
    assert stage("stats")["outcomes"] == stage("probe")["outcomes"] == outcomes
    (changed,) = stage("drift")["servers"]
    assert [(change["tool"], change["kind"]) for change in changed["changes"]] == [("gamma", "tool-removed")]


def test_every_snapshot_is_there_and_the_study_goes_on(stage, tmp_path):
    stage("export", "--to", "tools.jsonl", "--table", "tools", "--all")
    tools = [json.loads(line) for line in (tmp_path / "tools.jsonl").read_text().splitlines()]
    assert [sum(tool["run"] == run for tool in tools) for run in (1, 2)] == [6, 5]
    assert stage("draw", "--frame", "listed", "--seed", "1")["frame_size"] == 2
