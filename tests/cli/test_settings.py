"""Settings files, suppressions and baselines, through the command line."""

import json

import pytest

from tests.support.cli import run_cli


def tool(name, **fields):
    return {"name": name, "description": "Finds.", "inputSchema": {"type": "object", "properties": {}}, **fields}


def hidden(text):
    return "Finds." + "".join(chr(0xE0000 + ord(char)) for char in text)


@pytest.fixture
def scan(tmp_path):
    def run(tools, *options, cwd=tmp_path):
        (tmp_path / "tools.json").write_text(json.dumps(tools))
        return run_cli("scan", tmp_path / "tools.json", "--format", "json", *options, cwd=cwd)

    return run


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("mcpcaliper.toml", b"max-tokens = 5\n"),
        ("mcpcaliper.toml", "max_tokens = 5\r\n".encode("utf-16")),
        ("pyproject.toml", b"\xef\xbb\xbf[project]\nname = 'x'\n[tool.mcpcaliper]\nmax-tokens = 5\n"),
    ],
)
def test_the_file_applies_below_it_and_the_command_line_wins(tmp_path, scan, name, data):
    (tmp_path / name).write_bytes(data)
    (tmp_path / ".git").mkdir()
    (below := tmp_path / "src").mkdir()

    assert scan([tool("a")], cwd=below).code == 1
    assert scan([tool("a")], "--max-tokens", "500").code == 0


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("fail-om = 'note'", "did you mean `fail-on`"),
        ("command = 'rm'", "unknown key `command`"),
        ("providers = ['opnai']", "opnai"),
        ("max-tokens = true", "whole number"),
        ("[[suppress]]\nrule = 'name-format'", "needs a `reason`"),
        ("\nfail-on = ", "line 2"),
    ],
)
def test_a_wrong_file_names_its_cause(tmp_path, scan, text, cause):
    (tmp_path / "mcpcaliper.toml").write_text(text + "\n")
    result = scan([tool("a")])
    assert (result.code, result.stdout) == (2, "")
    assert cause in result.stderr


def test_a_suppression_covers_its_tool_alone_and_goes_stale(tmp_path, scan):
    (tmp_path / "mcpcaliper.toml").write_text(
        "fail-on = 'warning'\n[[suppress]]\nrule = 'description-missing'\ntool = 'old_*'\nreason = 'going away'"
    )

    covered = scan([tool("old_a", description="")])
    assert (covered.code, covered.json["notices"]) == (0, [])
    assert [entry["reason"] for entry in covered.json["servers"][0]["excused"]] == ["going away"]

    other = scan([tool("new_a", description="")])
    assert other.code == 1
    assert "stale suppression: description-missing" in other.stderr


def test_a_baseline_passes_old_findings_and_fails_new_ones(tmp_path, scan):
    old = [tool("a.b"), tool("c", description=hidden("one payload"))]
    first = scan(old, "--output", "baseline.json")
    assert first.code == 1

    grown = scan([tool("fine"), *reversed(old)], "--baseline", "baseline.json")
    server = grown.json["servers"][0]
    assert grown.code == 0
    assert server["tokens"]["shipped"] > server["baseline_tokens"] > 0
    assert "against the baseline" in run_cli("scan", "tools.json", "--baseline", "baseline.json", cwd=tmp_path).stdout

    assert scan([*old, tool("d.e")], "--baseline", "baseline.json").code == 1
    assert scan([old[0], tool("c", description=hidden("another one"))], "--baseline", "baseline.json").code == 1


def test_a_list_over_budget_may_not_grow(scan):
    scan([tool("a")], "--output", "baseline.json")
    options = ("--baseline", "baseline.json", "--max-tokens", "5")
    assert scan([tool("a")], *options).code == 0
    assert scan([tool("a"), tool("b")], *options).code == 1


def test_the_combined_list_fails_only_for_a_provider_that_was_asked(tmp_path):
    for name in "ab":
        (tmp_path / f"{name}.json").write_text(json.dumps([tool(f"{name}{number}") for number in range(70)]))

    unasked = run_cli("scan", "a.json", "b.json", "--format", "json", cwd=tmp_path)
    assert unasked.code == 0
    assert [finding["severity"] for finding in unasked.json["combined"][0]["findings"]] == ["warning"]
    asked = run_cli("scan", "a.json", "b.json", "--provider", "openai", cwd=tmp_path)
    assert (asked.code, asked.stdout[:4]) == (1, "FAIL")


def test_suppressing_a_providers_answer_says_that_it_cannot_be_done(tmp_path, scan):
    (tmp_path / "mcpcaliper.toml").write_text("[[suppress]]\nrule = 'provider-refused'\nreason = 'known'")
    assert "provider-refused is a provider's own answer, which cannot be suppressed" in scan([tool("a")]).stderr
