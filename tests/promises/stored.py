"""What stored files say when they are opened, and the making of a new set: `python -m tests.promises.stored FOLDER`."""

import contextlib
import json
import os
import shutil
import sys
import tempfile
from pathlib import Path

from tests.promises import makers, tour
from tests.support import environment

# Findings, grades and predictions are left out: they are worked out afresh, by rules that may improve.
_STATS = ("run", "drawn", "seed", "frame_sha256", "first_measured_at", "outcomes", "liveness", "milliseconds", "tokens")
_ANSWERS = ("provider", "model", "settings", "submitted_at", "verdicts", "no_answer")
_SERVER = ("run", "id", "measured_at", "outcome", "evidence", "address", "tool_count", "snapshot_sha256")
_OF_A_MODEL = (":verdict", ":cause", ":message", ":answered_at")
_SCANNED = ("name", "measured_at", "outcome", "evidence", "states", "protocol_version", "tools", "deviations")
_RANKED = ("name", "category", "labelled_by", "liveness", "outcome", "measured_at", "rank", "score", "measurement")
_FILES = ("scan.json", "study/study.sqlite", "index/index.toml", "index/index-labels.toml")


def _pick(document, keys, endings=()):
    return {key: value for key, value in document.items() if key in keys or key.endswith(endings)}


def _export(run, table):
    run("study export", "study", "--table", table, "--all", "--to", "table.jsonl")
    return tour.read_rows("table.jsonl")


def study_says(run):
    stats, drift = run("study stats", "study").json, run("study drift", "study").json
    return {
        "census": _pick(run("study census", "study", "--compare").json, ("rows", "servers", "deployment", "change")),
        "stats": _pick(stats, _STATS),
        "answers": [_pick(each, _ANSWERS) for each in stats.get("answers", ())],
        "drift": _pick(drift, ("comparable", "changed", "excluded", "by_class", "repeatedly_changed")),
        "servers": [_pick(row, _SERVER, _OF_A_MODEL) for row in _export(run, "servers")],
        "tools": [_pick(row, ("run", "id", "definition")) for row in _export(run, "tools")],
    }


def index_says(run):
    """Neither stage contacts anything, which matters because the stand-ins that index.toml names are gone."""
    servers = run("index site", "index/index.toml").json["servers"]
    published = tour.read_json("index/index-site/index.json")
    return {
        "servers": [_pick(server, _RANKED) for server in servers],
        "terms": published["terms"],
        "marks": {server["name"]: server["marks"] for server in published["servers"]},
    }


def scan_says(run):
    servers = run("scan", "scan.json", "--fail-on", "never", when="it holds a server that failed").json["servers"]
    return [_pick(server, _SCANNED) for server in servers]


def _make(run):
    tour.write_lists(faulty=tour.FAULTY)
    with makers.index_server("correct") as live, makers.index_server("empty") as closed:
        closed.status = 401
        tour.run_here("scan", "faulty.json", live.url, closed.url, "--format", "json", "--output", "scan.json")
    makers.make_study(run)
    Path("index").mkdir()
    with contextlib.chdir("index"), makers.index_world() as servers:
        makers.make_index(run, servers)


def keep(folder):
    folder.mkdir()  # fails if it exists, since a stored set is never rewritten
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        for name in list(filter(environment.is_unwanted, os.environ)):
            del os.environ[name]
        os.environ.update(environment.home_variables(Path(scratch, "home"), Path(scratch, "cache")))
        run = tour.Tour()
        _make(run)
        for name in (*_FILES, "index/index-study/study.sqlite"):
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(name, folder / name)
        said = {"scan": scan_says(run), "study": study_says(run), "index": index_says(run)}
    (folder / "expected.json").write_text(json.dumps(said, indent=1) + "\n", encoding="ascii")


if __name__ == "__main__":
    keep(Path(sys.argv[1]).resolve())
