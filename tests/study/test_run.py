"""`study run`, and the drift and export of what it stores."""

import csv
import json

import duckdb
import pytest

from tests.support.cli import run_cli

HOSTILE = '=HYPERLINK("x");+1\x1b[8m\ud800'


def tool(name, description="Finds.", **properties):
    return {"name": name, "description": description, "inputSchema": {"type": "object", "properties": properties}}


class Study:
    def __init__(self, folder):
        self.folder = folder

    def run(self, **lists):
        for name, tools in lists.items():
            (self.folder / f"{name}.json").write_text(json.dumps(tools))
        (self.folder / "frame.txt").write_text("".join(f"{path.name}\n" for path in sorted(self.folder.glob("*.json"))))
        return self("run", "--frame-file", "frame.txt", "--yes", "--format", "json")

    def __call__(self, stage, *options):
        return run_cli("study", stage, "study", *options, cwd=self.folder)


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """Three runs, in which one server keeps changing, one only reorders, and one breaks and then is lost."""
    study = Study(tmp_path_factory.mktemp("study"))
    study.first = study.run(busy=[tool("a")], calm=[tool("a"), tool(HOSTILE)], fading=[tool("a", q={})])
    study.run(busy=[tool("a"), tool("b")], calm=[tool(HOSTILE), tool("a")], fading=[tool("a")])
    (study.folder / "busy.json").write_text(json.dumps([tool("a", "Seeks."), tool("b")]))
    (study.folder / "fading.json").unlink()
    study.last = study("run", "--yes", "--format", "json")
    return study


def test_each_repeat_is_a_new_run_with_its_drift(study):
    first, last = study.first.json, study.last.json
    assert (first["run"], first["drawn"], first["outcomes"], first["drift"]) == (1, 3, {"listed": 3}, None)
    assert (last["run"], last["drift"]["comparable"], last["drift"]["changed"]) == (3, 2, 1)


def test_drift_counts_by_class_and_says_why_it_excludes(study):
    early = study("drift", "--runs", "1", "2", "--format", "json").json
    assert (early["comparable"], early["changed"], early["excluded"]) == (3, 2, 0)
    assert early["by_class"] == {"breaking": 1, "risk": 0, "wording": 0, "additive": 1}

    late = study("drift", "--format", "json").json
    assert late["excluded_by_reason"] == {"not measured by us: skipped": 1}
    assert [(server["name"], server["changed"]) for server in late["repeatedly_changed"]] == [("busy", 2)]
    assert "2 of 2 intervals  busy" in study("drift").stdout


def test_the_three_formats_hold_the_same_rows(study):
    for ending in ("csv", "jsonl", "parquet"):
        assert study("export", "--to", f"out.{ending}").code == 0
    lines = [json.loads(line) for line in (study.folder / "out.jsonl").read_text().splitlines()]
    with (study.folder / "out.csv").open(newline="") as file:
        cells = list(csv.DictReader(file))
    parquet = duckdb.read_parquet(str(study.folder / "out.parquet"))

    assert {row["name"]: row["tool_count"] for row in lines} == {"busy": 2, "calm": 2, "fading": None}
    assert [row["tool_count"] for row in cells] == [str(row["tool_count"] or "") for row in lines]
    assert [dict(zip(parquet.columns, row, strict=True)) for row in parquet.fetchall()] == lines


@pytest.mark.parametrize("table", ["tools", "findings"])
def test_hostile_text_stays_text(study, table):
    for ending in ("csv", "jsonl", "parquet"):
        assert study("export", "--table", table, "--to", f"{table}.{ending}").code == 0
    with (study.folder / f"{table}.csv").open(newline="") as file:
        names = {row["tool"] for row in csv.DictReader(file)}

    assert "'=HYPERLINK(\"x\");'+1\\x1b[8m\\ud800" in names
    assert HOSTILE in {json.loads(line)["tool"] for line in (study.folder / f"{table}.jsonl").read_text().splitlines()}


def test_bad_requests_name_their_cause(study, tmp_path):
    assert ".parquet" in study("export", "--to", "out.xlsx").stderr
    assert "no run 9" in study("drift", "--runs", "1", "9").stderr
    fresh = Study(tmp_path)
    fresh.run(one=[])
    assert "only one run" in fresh("drift").stderr


def test_nothing_is_contacted_without_consent(tmp_path):
    result = run_cli("study", "run", tmp_path, "--frame", "all", "--registry", "http://127.0.0.1:1")
    assert result.code == 2
    assert "Sweep the registry at http://127.0.0.1:1" in result.stderr
