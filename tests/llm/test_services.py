import json
import socket
from datetime import UTC, datetime

import pytest

from mcpcaliper.llm.interface import AccessError, NotTakenError, RejectedError, UnconfirmedError
from mcpcaliper.llm.question import CONTROL
from mcpcaliper.model.answer import ToolCall
from tests.support.providers.serving import Reply, serving

ODD_SCHEMA = {
    "type": "object",
    "_private": None,
    "any_of": [None, {"additional_properties": False}],
    "properties": {"z_z": {"default": None, "maximum": 10**400, "minimum": 1e308, "const": 1.0}, "aA": {}},
    "description": "\ud800 \u2028 \x00 한글",
}
ODD_LISTS = [
    [],
    [{"name": "no_description", "inputSchema": ODD_SCHEMA}],
    [{"name": 7, "description": None, "inputSchema": None}, {"inputSchema": [1]}, {}],
    [None, "text", ["list"]],
]


def named(name):
    return [{**CONTROL[0], "name": name}]


def create(service, *names, label="label"):
    return service.create(label, [service.request(name, named(name)) for name in names])


def finish(service, batch):
    assert service.status(batch).state == "ended"
    return list(service.results(batch))


def now():
    return datetime.now(UTC).isoformat()


def test_lists_go_on_the_wire_as_published(api, service):
    api.rules, api.reply = False, lambda tools: "text"
    assert api.calls == []
    service.create("label", [service.request(f"r{index}", tools) for index, tools in enumerate(ODD_LISTS)])
    for tools in ODD_LISTS:
        assert service.ask(tools).verdict == "accepted"
    assert json.dumps(api.lists()) == json.dumps(ODD_LISTS * 2)


def test_each_result_is_classified(api, service):
    causes = {"rate-limit": "rate-limit", "server-error": "server-error", "too-long": "too-long"}
    causes["bad-settings"] = "settings"
    api.shuffle = True
    api.fate = lambda tools: tools[0]["name"]
    api.refuse = lambda tools: "Not this one." if tools[0]["name"] == "bad" else None
    results = finish(service, create(service, "good", "bad", "missing", "repeated", *causes))
    answers = dict(results)
    assert sorted(id_ for id_, _ in results) == sorted(["good", "bad", "repeated", "repeated", *causes])
    assert {id_: answers[id_].cause for id_ in causes} == causes
    assert (answers["bad"].verdict, answers["bad"].message) == ("refused", "Not this one.")
    good = answers["good"]
    assert (good.verdict, good.calls) == ("accepted", (ToolCall(name="good", arguments={"city": "x"}),))
    assert (good.input_tokens, good.output_tokens) == (api.tokens(named("good")), 12)


def test_broken_result_lines_are_skipped(api, service):
    batch = create(service, "a")
    service.status(batch)
    junk = b'{"cut\n\xff\n[]\n\n{"custom_id":"b","key":"b","result":3,"response":{"body":[]}}\n' + b"[" * 5000 + b"\n"
    api.files = {name: junk + content for name, content in api.files.items()}
    assert [id_ for id_, _ in service.results(batch)] == ["a"]


def test_an_expired_batch(api, service):
    api.polls, api.expire = 1, True
    batch = create(service, "a")
    assert service.status(batch).state == "running"
    status = service.status(batch)
    assert (status.state, dict(service.results(batch)).get("a", status.answer).cause) == ("ended", "expired")


def test_a_batch_rejected_as_a_whole(provider, api, service):
    api.reject_batch = lambda tools: "Cannot parse."
    if provider == "openai":
        status = service.status(create(service, "a"))
        assert status.state == "rejected"
        answer = status.answer
    else:
        with pytest.raises(RejectedError) as raised:
            create(service, "a")
        answer = raised.value.answer
    assert (answer.verdict, answer.message) == ("refused", "Cannot parse.")


def test_create_is_never_retried_and_says_whether_it_may_have_worked(api, service):
    errors = {401: AccessError, 402: AccessError, 403: AccessError, 404: AccessError, 413: RejectedError}
    errors |= {408: UnconfirmedError, 500: UnconfirmedError, 529: UnconfirmedError, 429: NotTakenError}
    for status, error in errors.items():
        api.fail("create", status)
        with pytest.raises(error) as raised:
            create(service, "a")
        assert raised.value.__context__ is None
    assert raised.value.retry_after == 0.01
    assert api.batches == []


@pytest.mark.parametrize("provider", ["openai", "gemini"])
def test_a_failed_upload_created_nothing(api, service):
    api.fail("upload", 500)
    with pytest.raises(NotTakenError):
        create(service, "a")


def test_no_connection_is_not_taken(api, connect, monkeypatch):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        monkeypatch.setenv(api.url_variable, f"http://127.0.0.1:{deaf.getsockname()[1]}")
        service = connect()
        with pytest.raises(NotTakenError, match="Could not connect"):
            create(service, "a")
        with pytest.raises(UnconfirmedError):
            service.find("label", 1, now())


@pytest.mark.parametrize("junk", [b"<html>", {"hello": 1}], ids=["text", "object"])
def test_a_junk_reply_is_no_answer_and_no_empty_list(api, connect, monkeypatch, junk):
    with serving(lambda request: Reply(junk)) as url:
        monkeypatch.setenv(api.url_variable, url)
        service = connect()
        for call in (lambda: service.ask(CONTROL), lambda: service.find("x", 1, now()), lambda: service.status("b")):
            with pytest.raises(UnconfirmedError):
                call()


def test_an_unconfirmed_batch_is_found_on_a_later_page(provider, api, service):
    api.page_size = 1
    assert service.find("lost", 2, now()) == []
    create(service, "a", "b", label="old")
    api.batches[0].created -= 3 * 86400
    api.fail("create", 500, after=True)
    with pytest.raises(UnconfirmedError):
        create(service, "a", "b", label="lost")
    api.batches[1].created -= 3600  # the provider's clock is behind
    create(service, "a", label="other")
    found = service.find("lost", 2, now())
    assert [(it.id, it.certain) for it in found] == [(api.batches[1].id, provider != "anthropic")]


def test_a_list_of_batches_that_is_unavailable_is_not_empty(api, service):
    for status in (400, 404, 429):
        api.fail("list", status)
        with pytest.raises(UnconfirmedError):
            service.find("label", 1, now())


def test_a_read_is_tried_again(api, service):
    batch = create(service, "a")
    api.fail("status", 500)
    assert service.status(batch).state == "ended"


def test_asking_at_once(api, service):
    assert service.count(CONTROL) == api.tokens(CONTROL)
    assert (service.ask(named("a b")).verdict, service.count(named("a b"))) == ("refused", None)
    for status, times, cause in ((429, 3, None), (429, 4, "rate-limit"), (500, 1, "server-error")):
        api.fail("ask", status, times)
        assert service.ask(CONTROL).cause == cause
    api.models = ["another"]
    with pytest.raises(AccessError):
        service.ask(CONTROL)


@pytest.mark.parametrize("provider", ["openai"])
def test_arguments_that_are_not_json_are_kept_as_text(api, service):
    api.reply = lambda tools: ("get_time", '{"city": "Se')
    assert service.ask(CONTROL).calls[0].arguments == '{"city": "Se'


@pytest.mark.parametrize(
    ("provider", "model", "level", "sent"),
    [
        ("anthropic", "claude-haiku-5-5", None, {"output_config": {"effort": "low"}}),
        ("anthropic", "claude-haiku-4-5", None, {}),
        ("anthropic", "claude-haiku-5-5", "default", {}),
        ("openai", "gpt-5.6-luna", None, {"reasoning_effort": "none"}),
        ("openai", "gpt-5-nano", None, {"reasoning_effort": "minimal"}),
        ("openai", "gpt-4.1", None, {}),
        ("openai", "gpt-5-nano", "high", {"reasoning_effort": "high"}),
        ("gemini", "gemini-2.5-flash", None, {"thinkingConfig": {"thinkingBudget": 0}}),
        ("gemini", "gemini-3.5-flash-lite", None, {"thinkingConfig": {"thinkingLevel": "minimal"}}),
        ("gemini", "gemini-3.8-flash", None, {"thinkingConfig": {"thinkingLevel": "low"}}),
        ("gemini", "gemini-3.8-flash", "64", {"thinkingConfig": {"thinkingBudget": 64}}),
    ],
)
def test_the_reasoning_setting_is_sent_and_recorded(api, connect, model, level, sent):
    service = connect(model, level)
    service.ask(CONTROL)
    body = api.asked[0].get("generationConfig", api.asked[0])
    assert {key: body[key] for key in body.keys() & {"output_config", "reasoning_effort", "thinkingConfig"}} == sent
    assert json.loads(json.dumps(service.settings))["reasoning"] == sent
    assert service.settings["versions"].keys() == {"api", "sdk"}


@pytest.mark.parametrize("provider", ["gemini"])
def test_gemini_results_inline_and_in_snake_case(api, connect, monkeypatch):
    response = {"candidates": [{"content": {"parts": [{"function_call": {"name": "f"}}]}}]}
    lines = [
        {"metadata": {"key": "a"}, "response": response | {"usage_metadata": {"prompt_token_count": 5}}},
        {"metadata": {"key": "b"}, "status": {"code": 400, "message": "No."}},
    ]
    output = {"inlined_responses": {"inlined_responses": lines}}
    with serving(lambda request: Reply({"metadata": {"state": "JOB_STATE_SUCCEEDED", "output": output}})) as url:
        monkeypatch.setenv(api.url_variable, url)
        answers = dict(finish(connect(), "batches/1"))
    assert (answers["a"].calls, answers["a"].input_tokens) == ((ToolCall(name="f", arguments={}),), 5)
    assert answers["b"].verdict == "refused"


@pytest.mark.parametrize("provider", ["gemini"])
def test_gemini_takes_googles_key_variable_and_never_turns_to_vertex(api, connect, monkeypatch):
    monkeypatch.delenv("GEMINI_API_KEY")
    monkeypatch.setenv("GOOGLE_API_KEY", api.key)
    for name in ("GOOGLE_GENAI_USE_VERTEXAI", "GOOGLE_GENAI_USE_ENTERPRISE"):
        monkeypatch.setenv(name, "true")
    assert connect().ask(CONTROL).verdict == "accepted"
    assert api.calls == [("POST", "/v1/models/m:generateContent")]
