import json
import random
from pathlib import Path

import pytest

from mcpcaliper.model.vocabulary import OUTCOMES
from mcpcaliper.probe.startup import diagnose, diagnose_message

TESTS = Path(__file__).parents[1]
CASES = [
    json.loads(line)
    for path in [*sorted((TESTS / "cases").glob("startup-*.jsonl")), TESTS / "probe" / "further-failures.jsonl"]
    for line in path.read_text(encoding="utf-8").splitlines()
]
SLACK = "Please set SLACK_BOT_TOKEN and SLACK_TEAM_ID environment variables"


def failed(stderr, **options):
    return diagnose(stdout="", stderr=stderr, **{"exit_code": 1, **options})


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["id"])
def test_cause(case):
    found = diagnose(stdout=case["stdout"], stderr=case["stderr"], exit_code=case["exit_code"])
    assert found.outcome == case["cause"], found.evidence
    assert found.advice
    assert found.evidence.isprintable()
    assert 0 < len(found.evidence) <= 300


def test_reference_servers():
    assert failed(SLACK).outcome == "needs-credentials"
    assert failed("Error: BRAVE_API_KEY environment variable is required").outcome == "needs-credentials"
    assert failed("Please provide a database URL as a command-line argument").outcome == "needs-arguments"


def test_advice_names_the_variables():
    found = failed(f"npm warn OTHER_KEY is not set\n\x1b[31m{SLACK}\x1b[0m\n", shell_variables={"SLACK_BOT_TOKEN"})
    assert found.evidence == SLACK
    assert found.variables == ("SLACK_BOT_TOKEN", "SLACK_TEAM_ID")
    assert "SLACK_BOT_TOKEN is set in your shell: add `--env SLACK_BOT_TOKEN`" in found.advice
    assert "--env SLACK_TEAM_ID=VALUE" in found.advice
    assert "did not accept" in failed(SLACK, passed_variables=found.variables).advice


def test_other_advice():
    assert "mcp<2" in failed("ModuleNotFoundError: No module named 'mcp.server.fastmcp'").advice
    assert "--timeout" in failed("", exit_code=None).advice
    assert failed("", exit_code=-11).evidence == "killed by signal SIGSEGV"


def test_error_replies():
    assert diagnose_message("API key required").outcome == "needs-credentials"
    assert diagnose_message("DATA_DIR is not set").outcome == "needs-config"
    for text in ("Method not found", "Invalid request parameters", "Unexpected token < in JSON", "Not initialized", ""):
        assert diagnose_message(text) is None


def test_any_text_gets_an_outcome():
    rng = random.Random(1)
    pieces = ["{", '{"level":[]}', "\x1b[", "\ud800", "\n", "Error: ", "A_", " ", "^", "Usage:", "/", "no ", "[" * 999]
    for _ in range(100):
        text = "".join(rng.choices(pieces, k=30))
        assert failed(text, exit_code=rng.choice([None, 0, 1, -99])).outcome in OUTCOMES
