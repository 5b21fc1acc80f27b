"""stdio servers that the zoo does not have."""

import asyncio
import json

import pytest

import mcpcaliper
from tests.support.custom import stdio_server
from tests.support.paths import CASES


def kinds(report):
    return {deviation.kind for deviation in report.attempt.deviations}


@pytest.mark.parametrize("revision", ["2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25"])
@pytest.mark.parametrize("by_error", [False, True])
def test_takes_the_servers_revision(revision, by_error):
    command = stdio_server(f"""
        def on_request(self, request):
            if request["method"] == "initialize":
                if {by_error} and request["params"]["protocolVersion"] != {revision!r}:
                    return self.send(error(request["id"], -32602, "Unsupported", data={{"supported": [{revision!r}]}}))
                request["params"]["protocolVersion"] = {revision!r}
            super().on_request(request)
    """)
    assert mcpcaliper.scan(command).attempt.snapshot.protocol_version == revision


EVERYTHING = """
    def on_request(self, request):
        method, cursor = request["method"], params(request).get("cursor")
        key = {"prompts/list": "prompts", "resources/list": "resources"}
        key["resources/templates/list"] = "resourceTemplates"
        if method == "initialize":
            reply = legacy_reply(request)
            reply["result"].update(instructions="Be brief.", capabilities={"tools": {}, "prompts": {}, "resources": {}})
            self.send(reply)
        elif method == os.environ.get("BROKEN"):
            self.send(error(request["id"], -32603, "database is down"))
        elif method in key:
            page = {key[method]: [{"name": cursor or "first", "uri": "a:b", "uriTemplate": "a:{b}"}]}
            self.send(result(request, page if cursor else {**page, "nextCursor": "second"}))
        elif method == "tools/call":
            sys.exit("a tool was called")
        else:
            super().on_request(request)
"""


def test_walks_every_page_of_every_list():
    snapshot = mcpcaliper.scan(stdio_server(EVERYTHING)).attempt.snapshot

    assert snapshot.instructions == "Be brief."
    for entries in (snapshot.prompts, snapshot.resources, snapshot.resource_templates):
        assert [entry["name"] for entry in entries] == ["first", "second"]


def test_a_failed_side_list_is_not_seen_and_costs_no_tool():
    report = mcpcaliper.scan(stdio_server(EVERYTHING), env={"BROKEN": "prompts/list"})

    assert (len(report.tools), report.attempt.snapshot.prompts, kinds(report)) == (3, None, {"list-failed"})
    assert len(report.attempt.snapshot.resources) == 2


@pytest.mark.parametrize(
    ("frame", "kind"),
    [
        ("body", "missing-newline"),
        ('encode(json.loads(body), indent=2) + b"\\n"', "multiline-message"),
        ('b"[" + body + b"]\\n"', "batch"),
        ("""body.replace(b'"jsonrpc": "2.0", ', b"") + b"\\n" """, "bad-envelope"),
        ("""body.replace(b'"First tool."', b'"a", "x": NaN') + b"\\n" """, "non-json-number"),
        ("""body.replace(b'"First tool."', b'"a", "description": "b"') + b"\\n" """, "duplicate-key"),
        ("""body.replace(b"First tool.", b"a\\tb") + b"\\n" """, "raw-control-character"),
        ("""body.replace(b'{"tools": {}}', b"{}") + b"\\n" """, "undeclared-capability"),
        ("""body.replace(b"2025-11-25", b"0.1") + b"\\n" """, "unknown-version"),
        ("""body.replace(b"serverInfo", b"info") + b"\\n" """, "bad-handshake"),
    ],
)
def test_reads_past_a_slip_and_reports_it(frame, kind):
    report = mcpcaliper.scan(stdio_server(f"def frame(self, body): return {frame}"))
    assert (len(report.tools), kinds(report)) == (3, {kind})


def test_a_slow_modern_server_is_not_taken_for_a_silent_old_one():
    command = stdio_server("def run(self): time.sleep(2.3); super().run()", base="StdioModernOnly")
    report = mcpcaliper.scan(command)
    assert (report.attempt.snapshot.protocol_version, kinds(report)) == ("2026-07-28", set())


def test_a_server_that_never_read_the_probe_is_started_once(tmp_path):
    marks = tmp_path / "marks"
    report = mcpcaliper.scan(["sh", "-c", f"echo x >> {marks}; exit 1"])
    assert (report.outcome, marks.read_text()) == ("crashed", "x\n")


@pytest.mark.parametrize(
    ("body", "outcome", "evidence"),
    [
        ('def listing(self, cursor): return {"tools": 5}', "protocol-error", "`tools` array"),
        ('def frame(self, body): return body[:-1] + b"\\n"', "protocol-error", "not valid JSON"),
        ('def send(self, message): super().send({**message, "id": 99})', "timeout", "matched no request"),
        ('def listing(self, cursor): self.write(b"x" * 40 * 2**20)', "too-large", "32 MiB"),
        ('def listing(self, c): return {"tools": json.loads("[" * 300 + "]" * 300)}', "too-large", "128 levels"),
        ('def listing(self, c): return {"tools": [], "nextCursor": uuid.uuid4().hex}', "too-large", "2,000 pages"),
        ('def listing(self, c): self.write(b"y\\n" * 200_000)', "too-large", "not messages"),
        ("def listing(self, c): os._exit(0)", "crashed", "tools/list"),
        ("def run(self): os.close(1); time.sleep(30)", "crashed", "closed its stdout"),
        (
            'def on_request(self, r): self.send(error(r["id"], -32022, "no", data={"supported": ["2099-01-01"]}))',
            "protocol-error",
            "2099-01-01",
        ),
        (
            'def on_request(self, r): self.send(error(r["id"], -32603, "ACME_API_KEY is required"))',
            "needs-credentials",
            "ACME_API_KEY",
        ),
    ],
)
def test_fails_with_evidence(body, outcome, evidence):
    waits = evidence in ("not valid JSON", "matched no request")
    attempt = mcpcaliper.scan(stdio_server(body), timeout=2 if waits else 60).attempt
    assert attempt.outcome == outcome
    assert evidence in attempt.evidence


def test_names_a_missing_program(tmp_path):
    script = tmp_path / "server"
    script.write_text("#!/no/such/interpreter\n")
    script.chmod(0o755)

    assert "no such program" in mcpcaliper.scan(["no-such-program-here"]).attempt.evidence
    attempt = mcpcaliper.scan([script]).attempt
    assert (attempt.outcome, attempt.states.transport) == ("needs-program", "no")
    assert "interpreter" in attempt.advice


def test_the_server_gets_only_what_was_passed(monkeypatch):
    monkeypatch.setenv("UNRELATED", "1")
    command = stdio_server('def listing(self, cursor): return {"tools": [{"name": name} for name in os.environ]}')
    names = {tool["name"] for tool in mcpcaliper.scan(command, env={"PASSED": "1"}).tools}
    assert {"PATH", "PASSED"} <= names
    assert "UNRELATED" not in names


def test_recorded_start_up_failures_through_real_processes():
    cases = [json.loads(line) for line in (CASES / "startup-failures.jsonl").read_text().splitlines()]
    replay = 'printf %s "$1"; printf %s "$2" >&2; [ "$3" = None ] && exec sleep 60; exit "$3"'

    async def scan_all():
        commands = [
            ["sh", "-c", replay, "sh", case["stdout"], case["stderr"], str(case["exit_code"])] for case in cases
        ]
        slots = asyncio.Semaphore(6)

        async def scan(command):
            async with slots:
                return await mcpcaliper.scan_async(command, timeout=3 if command[-1] == "None" else 60)

        return await asyncio.gather(*map(scan, commands))

    found = {case["id"]: report.outcome for case, report in zip(cases, asyncio.run(scan_all()), strict=True)}
    assert found == {case["id"]: case["cause"] for case in cases}
