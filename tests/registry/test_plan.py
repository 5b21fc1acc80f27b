import copy
import json
from collections import Counter

import pytest

from mcpcaliper.model.target import HttpTarget, PackageTarget, UnmeasuredTarget, Variable
from mcpcaliper.registry.plan import plan
from mcpcaliper.registry.rows import read_row
from tests.support.registry import OFFICIAL, package, row, server_json

REMOTE = {"type": "streamable-http", "url": "https://mcp.example/mcp"}


def planned(*packages, remotes=(), **options):
    return plan(read_row(row(server_json(packages=list(packages), remotes=list(remotes)))), **options)


def positional(*words):
    return [{"type": "positional", "value": word} for word in words]


def named(name, **fields):
    return {"type": "named", "name": name, **fields}


def test_wrapped_and_flat_snake_case_rows_read_alike():
    entry = package(environmentVariables=[{"name": "KEY", "isRequired": True, "isSecret": True}], runtimeHint="npx")
    old_entry = {
        "registry_type": "npm",
        "identifier": "demo",
        "version": "1.0.0",
        "runtime_hint": "npx",
        "environment_variables": [{"name": "KEY", "is_required": True, "is_secret": True}],
    }
    new = read_row(row(server_json(packages=[entry]), status="deprecated", publishedAt="2025-09-08T00:00:00Z"))
    official = {"is_latest": True, "published_at": "2025-09-08T00:00:00Z"}
    assert new == read_row(server_json(packages=[old_entry], status="deprecated", _meta={OFFICIAL: official}))
    assert (new.status, new.is_latest, new.published_at) == ("deprecated", True, "2025-09-08T00:00:00Z")
    assert plan(new).declared == (Variable(name="KEY", required=True, secret=True),)


def test_packages_come_before_remotes_and_images_last():
    image, python = package("oci", "example/demo"), package("pypi")
    assert planned(image, python, package(), remotes=[REMOTE]).spec == "pypi:demo==1.0.0"
    assert planned(image, package("mcpb"), remotes=[REMOTE]).url == REMOTE["url"]
    assert planned(package("mcpb"), image).spec == "oci:example/demo:1.0.0"
    assert planned(python, package(), prefer="npm").spec == "npm:demo@1.0.0"
    assert planned(python, remotes=[REMOTE], prefer="remote").supplied_by_user is False
    assert planned(python, remotes=[REMOTE], prefer="npm").evidence == "the entry declares no npm package"


def test_only_real_values_become_arguments():
    arguments = [
        *positional("serve", "$(id); x"),
        {"type": "positional", "valueHint": "folder", "isRequired": True},
        named("--token", placeholder="abc", isRequired=True),
        named("--port", default=8080),
        named("engine", value="fast"),
        named("--write", format="boolean", default="false"),
        named("--quiet", format="boolean", default="true"),
        named("--region", value="{area}-1", variables={"area": {"default": "eu"}}),
        named("--user", value="u-{user}", variables={"user": {"placeholder": "me"}}),
    ]
    words = planned(package(packageArguments=arguments)).arguments
    assert words == ("serve", "$(id); x", "--port", "8080", "--engine", "fast", "--quiet", "--region", "eu-1")


def test_variables_are_defaults_or_declared():
    variables = [
        {"name": "LEVEL", "default": "info", "isRequired": True},
        {"name": "FORMAT", "value": "{time} {level}"},
        {"name": "KEY", "value": "k-{key}", "variables": {"key": {"isSecret": True}}},
        {"name": "USER", "default": "<user-name>", "isRequired": True},
        {"name": "A=B", "value": "x"},
    ]
    target = planned(package(environmentVariables=variables))
    assert target.defaults == {"LEVEL": "info", "FORMAT": "{time} {level}"}
    assert target.declared == (Variable(name="KEY", secret=True), Variable(name="USER", required=True))


@pytest.mark.parametrize(
    ("kind", "runtime", "own", "expected"),
    [
        ("pypi", ["--from", "Demo[cli]==0.1", "demo-mcp"], ["go"], ("demo[cli]", "demo-mcp", ("go",))),
        ("pypi", ["--from", "demo"], ["demo-mcp", "go"], ("demo", "demo-mcp", ("go",))),
        ("pypi", ["--from", "demo"], ["serve"], ("demo", None, ("serve",))),
        ("pypi", ["--from", "other", "script", "--index-url", "https://index.example"], [], ("demo", None, ())),
        ("pypi", ["--from", "demo", "../script"], [], ("demo", None, ())),
        ("pypi", [], ["-m", "demo.server", "go"], ("demo", None, ("go",))),
        ("npm", ["-y", "--package=demo@1", "tool"], [], ("demo", "tool", ())),
        ("npm", [], ["npx", "-y", "demo@latest", "go"], ("demo", None, ("go",))),
        ("npm", [], ["-p", "8080", "-y"], ("demo", None, ("-p", "8080", "-y"))),
        ("oci", ["--volume", "/data:/data"], ["go"], ("demo:1.0.0", None, ("go",))),
    ],
)
def test_launcher_words_can_only_name_the_packages_own_program(kind, runtime, own, expected):
    target = planned(package(kind, runtimeArguments=positional(*runtime), packageArguments=positional(*own)))
    assert (target.package, target.executable, target.arguments) == expected


@pytest.mark.parametrize(
    ("entry", "reason"),
    [
        *((package(kind, "--option"), "not a valid") for kind in ("npm", "pypi", "oci")),
        *((package("npm", name), "not a valid") for name in ("user/repo", "../x", "x.tgz", "file:x", "a b", "")),
        *((package("pypi", name), "not a valid") for name in ("x @ https://x.example", "x.whl", "x;y")),
        *((package(version=v), "not one exact") for v in ("npm:other", "^1", "user/repo", "1.tgz", "1\n")),
        (package(registryBaseUrl="https://npm.company.example"), "another index"),
        (package("pypi", registryBaseUrl="https://test.pypi.example"), "another index"),
        (package("oci", "localhost:5000/demo"), "not a public host"),
        (package("oci", "127.0.0.1/demo"), "not a public host"),
        (package("cargo"), "'cargo' are not supported"),
        (package(transport={"type": "sse"}), "not stdio"),
    ],
)
def test_what_cannot_be_launched_is_skipped_with_its_reason(entry, reason):
    target = planned(entry)
    assert target.outcome == "skipped"
    assert reason in target.evidence


def test_a_deleted_entry_is_not_launched():
    assert "deleted" in plan(read_row(row(server_json(packages=[package()]), status="deleted"))).evidence


def test_a_remote_gets_harmless_headers_and_only_the_users_credentials():
    values = {"X-Lang": "en", "Host": "a.example", "X-Forwarded-For": "x", "X-Api-Key": "left", "X-Two": "a\r\nb: c"}
    headers = [{"name": name, "value": value} for name, value in {**values, "Authorization": "Bearer {key}"}.items()]
    remotes = [{**REMOTE, "headers": headers}]
    assert planned(remotes=remotes).headers == {"X-Lang": "en"}
    assert planned(remotes=remotes, env={"key": "mine"}).headers == {"X-Lang": "en", "Authorization": "Bearer mine"}


def test_a_url_variable_needs_a_value():
    remotes = [{"type": "sse", "url": "https://{team}.example/{v}", "variables": {"v": {"default": "v1"}}}]
    unfilled, filled = planned(remotes=remotes), planned(remotes=remotes, env={"team": "a"})
    assert (unfilled.outcome, unfilled.advice) == ("needs-config", "Add --env team=VALUE.")
    assert (filled.url, filled.transport) == ("https://a.example/v1", "sse")
    assert planned(remotes=[*remotes, REMOTE]).url == REMOTE["url"]


def damaged(value):
    """Every copy of `value` in which one node is replaced by something odd."""
    yield from (None, True, 1.5, "", "\ud800\0", "http://[", "https://\ud800", "https://xn--/", [], [[1]], {}, {"": 1})
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            for replacement in damaged(value[key]):
                changed = copy.copy(value)
                changed[key] = replacement
                yield changed


def test_any_json_gives_a_plan_that_can_be_started_or_a_reason():
    inputs = [named("x", value="{a}", variables={"a": {"default": "b"}})]
    entry = package(
        runtimeArguments=positional("-p", "demo", "x"), packageArguments=inputs, environmentVariables=inputs
    )
    for value in damaged(row(server_json(packages=[entry], remotes=[{**REMOTE, "headers": inputs}]))):
        for prefer in (None, "remote"):
            match target := plan(read_row(value), prefer=prefer):
                case PackageTarget():
                    words = (target.spec, *target.arguments, *target.defaults, *target.defaults.values())
                    assert "".join(words).isprintable()
                case HttpTarget():
                    assert "".join((target.url, *target.headers, *target.headers.values())).isprintable()
                case _:
                    assert target.evidence


@pytest.mark.reference
@pytest.mark.parametrize(
    ("dump", "rows"),
    [("latest-2026-03-02", 2861), ("all-versions-2025-12-12", 2628), ("snake-case-2025-09-16", 315)],
)
def test_every_real_row_gives_a_plan_or_a_reason(reference_data, dump, rows):
    kinds = Counter()
    for line in (reference_data / "registry" / f"{dump}.jsonl").read_bytes().splitlines():
        entry = read_row(json.loads(line))
        target = plan(entry)
        assert target.name == entry.name
        assert entry.published_at
        if isinstance(target, UnmeasuredTarget):
            assert target.outcome in ("skipped", "needs-config")
            assert target.evidence
            assert "another index" not in target.evidence
        kinds[type(target)] += 1
    assert kinds.total() == rows
    assert kinds[UnmeasuredTarget] < 0.1 * rows < min(kinds[PackageTarget], kinds[HttpTarget])
