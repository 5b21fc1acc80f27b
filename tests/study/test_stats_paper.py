"""The outcome tables published with arXiv:2609.10962, through the code that counts our own runs."""

import csv
import json

import pytest

from mcpcaliper.study.judged import Judged
from mcpcaliper.study.stats.compare import contrast
from mcpcaliper.study.stats.records import Observation
from mcpcaliper.study.stats.summarise import summarise

pytestmark = pytest.mark.reference

# The paper does not say why a handshake failed, so any cause that folds into it will do.
CAUSES = {"": "listed", "hs": "crashed", "cred": "needs-credentials", "na": "package-unavailable"}


def observation(package, outcome, tools, untitled):
    judged = Judged(tools=tools, with_title=tools - untitled) if outcome == "listed" else None
    return Observation(name=package, publisher=package.split("/")[0], kind="npm", outcome=outcome, judged=judged)


def table(reference_data, date):
    lines = (reference_data / f"study/outcomes/study-{date}.tsv").read_text().splitlines()
    rows = list(csv.DictReader((line for line in lines if not line.startswith("#")), delimiter="\t"))
    seen = (observation(row["pkg"], CAUSES[row["rsn"]], int(row["tools"]), int(row["miss"])) for row in rows)
    return summarise(seen, len(rows))


def bounds(rate):
    return 100 * rate.interval.low, 100 * rate.interval.high


def test_august(reference_data):
    figures = table(reference_data, "2026-08-22")
    paper, contents = figures.reach.paper, figures.contents
    assert [rate.percent for rate in paper.values()] == [48.8, 37.5, 13.3, 0.5]
    assert bounds(paper["included"]) == pytest.approx((43.9, 53.6), abs=0.05)
    tools = contents.tools_per_server
    assert (tools.total, tools.min, tools.median, tools.p95, tools.max) == (2766, 1, 8, 46, 300)
    assert contents.servers["no-tools"].count == 1
    assert contents.tools["no-title"].percent == 58.8
    assert bounds(contents.tools["no-title"]) == pytest.approx((44, 74), abs=1)
    assert [rate.count for rate in contents.titles.values()] == [72, 122, 0]
    assert round(bounds(contents.titles["partial"])[1], 2) == 1.53
    assert not contents.hints, "the paper did not measure hints"


def test_october(reference_data):
    figures = table(reference_data, "2026-10-01")
    contents = figures.contents
    assert [rate.count for rate in figures.reach.paper.values()] == [196, 162, 41, 1]
    tools, untitled = contents.tools_per_server, contents.tools["no-title"]
    assert (tools.total, tools.min, tools.median, tools.p95, tools.max) == (4258, 1, 7, 66, 1083)
    assert (untitled.count, untitled.percent) == (2984, 70.1)
    assert (untitled.dominant.kind, untitled.dominant.total_without) == ("server", 4258 - 1083)
    assert [rate.count for rate in contents.titles.values()] == [86, 107, 3]


def test_curated_against_random(reference_data):
    servers = json.loads((reference_data / "study/outcomes/curated-24.json").read_text())["servers"]
    causes = {None: "listed", "handshake-failed": "crashed", "needs-credentials": "needs-credentials"}
    seen = []
    for server in servers:
        tools = server.get("tools") or []
        untitled = sum(not tool["hasTitle"] for tool in tools)
        seen.append(observation(server["package"], causes[server["excludeReason"]], len(tools), untitled))
    contrasts = contrast(summarise(seen, len(seen)), table(reference_data, "2026-08-22"))
    assert round(contrasts["included"].p, 3) == 0.097
    untitled = contrasts["tools no-title"]
    assert (untitled.this.percent, untitled.other.percent, untitled.p) == (41.5, 58.8, None)
