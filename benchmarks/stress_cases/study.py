"""The stages of a study."""

import csv
import json
import random

from site_build import WORDS, name_of

from stress_cases.tools import changed, tools
from tests.support.farm import Farm
from tests.support.providers import stand_ins
from tests.support.registry import package, row, server_json
from tests.support.submitting import MODELS

JSON = "--format=json"
VERSIONS = 3
EACH = 4


def _rows(number):
    """Every second server is an npm package, and the others are remote."""
    name, text = name_of(number), " ".join(random.Random(number).sample(WORDS, 12))
    remote = {"type": "streamable-http", "url": f"https://host-{number}.example/mcp"}
    where = {"remotes": [remote]} if number % 2 else {"packages": [package(identifier=f"demo-{number}")]}
    dates = dict.fromkeys(("publishedAt", "updatedAt"), "2026-01-01T00:00:00Z")
    for version in range(1, VERSIONS + 1):
        yield row(server_json(name, f"{version}.0.0", description=text, **where), isLatest=version == VERSIONS, **dates)


def census(bench, scale):
    servers, drawn = 18_400 * scale, 400 * scale
    with (bench.path / "rows.jsonl").open("w", encoding="utf-8") as file:
        file.writelines(f"{json.dumps(each)}\n" for number in range(servers) for each in _rows(number))
    bench.run(
        "study census",
        f"{servers * VERSIONS:,} rows",
        ["study", "census", "study", "--from=rows.jsonl", JSON],
        lambda document: (document["rows"], document["servers"]) == (servers * VERSIONS, servers),
    )
    bench.run(
        "study draw",
        f"{drawn:,} of {servers // 2:,}",
        ["study", "draw", "study", "--frame=npm-stdio", f"--n={drawn}", "--seed=1", JSON],
        lambda document: (document["frame_size"], len(set(document["ids"]))) == (servers // 2, drawn),
    )


class _Servers(Farm):
    """Each has tools of its own. Once `moved`, every fifth has changed them."""

    moved = False

    async def _answer(self, path, message):
        status, reply = await super()._answer(path, message)
        if message["method"] == "tools/list":
            number = int(path.rpartition("/")[2])
            own = tools(EACH, number * EACH)
            if self.moved and number % 5 == 0:
                own = [changed(number * EACH + place) for place in range(EACH)]
            reply["result"] = {"tools": own}
        return status, reply


def sample(bench, scale):
    count = 400 * scale

    def stage(name, arguments, did_the_work):
        command, *options = arguments
        label = name and f"study {name}"
        bench.run(label, f"{count:,} servers of {EACH}", ["study", command, "study", *options, JSON], did_the_work)

    def all_listed(document):
        return document["outcomes"] == {"listed": count}

    with _Servers() as servers:
        (bench.path / "urls.txt").write_text("\n".join(servers.urls("ok", count)), encoding="utf-8")
        stage(None, ["draw", "--frame-file=urls.txt", "--seed=1"], lambda document: len(document["ids"]) == count)
        stage("probe", ["probe", "--yes", "--allow-private"], all_listed)
        servers.moved = True
        stage(None, ["probe", "--yes", "--allow-private", "--again"], all_listed)
    stage("stats", ["stats"], all_listed)
    stage("drift", ["drift"], lambda document: (document["comparable"], document["changed"]) == (count, count // 5))
    stage("export, csv", ["export", "--to=servers.csv"], lambda _: _csv_rows(bench.path / "servers.csv") == count)
    arguments = ["export", "--to=tools.parquet", "--table=tools"]
    stage("export, parquet", arguments, lambda _: _parquet_rows(bench.path / "tools.parquet") == count * EACH)
    with stand_ins() as apis:
        bench.env |= apis.env
        stage(
            "submit",
            ["submit", "--yes", "--model", *MODELS.values()],
            lambda document: (
                sum(result["verdict"] != "no-answer" for result in document["results"]) == count * len(MODELS)
            ),
        )
    stage("site", ["site", "--out=site"], lambda _: len(list(bench.path.glob("site/servers/*/*.html"))) == count)


def _csv_rows(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return sum(1 for _ in csv.DictReader(file))


def _parquet_rows(path):
    import duckdb

    return duckdb.read_parquet(str(path)).shape[0]
