import logging
import traceback

import pytest

from mcpcaliper.llm.interface import AccessError
from mcpcaliper.llm.question import CONTROL
from mcpcaliper.model.errors import InputError
from tests.support.providers.serving import Reply, serving


@pytest.mark.parametrize("wrong", ["sk-wrong-5f2c9a7be1d04c3a8e6b", "hunter2"])
def test_a_wrong_key_that_is_echoed_shows_nowhere(api, connect, monkeypatch, caplog, wrong):
    for name in ("root", "anthropic", "openai", "httpx2"):
        caplog.set_level(logging.DEBUG, name)
    monkeypatch.setenv(api.key_variable, wrong + "\n")
    service = connect()
    for call in (
        lambda: service.create("label", [service.request("a", CONTROL)]),
        lambda: service.find("label", 1, "2026-01-01T00:00:00Z"),
        lambda: service.ask(CONTROL),
        lambda: service.count(CONTROL),
    ):
        with pytest.raises(AccessError, match=rf"\[redacted\].*{api.key_variable}") as raised:
            call()
        assert wrong not in "".join(traceback.format_exception(raised.value))
    assert "HTTP Request" in caplog.text
    assert wrong not in caplog.text


def test_a_key_in_an_answer_is_redacted(api, service):
    api.reply = lambda tools: (api.key, {api.key: [api.key]})
    called = service.ask(CONTROL)
    api.refuse = lambda tools: f"No, {api.key}."
    batch = service.create("label", [service.request("a", CONTROL)])
    service.status(batch)
    assert dict(service.results(batch))["a"].message == "No, [redacted]."
    assert called.calls[0].arguments == {"[redacted]": ["[redacted]"]}
    assert api.key not in repr(called)


def test_a_stray_newline_does_not_spoil_a_key(api, connect, monkeypatch):
    monkeypatch.setenv(api.key_variable, f" {api.key}\r\n")
    assert connect().ask(CONTROL).verdict == "accepted"


@pytest.mark.parametrize("key", ["", "first\nsecond", "secondé"], ids=["empty", "two-lines", "not-ascii"])
def test_an_unusable_key_is_named_but_not_shown(api, connect, monkeypatch, key):
    monkeypatch.setenv(api.key_variable, key)
    with pytest.raises(AccessError, match=api.key_variable) as raised:
        connect()
    assert "second" not in str(raised.value)


def test_the_base_url_is_checked_and_shown_without_credentials(api, connect, monkeypatch):
    monkeypatch.setenv(api.url_variable, api.url.replace("//", "//user:password@") + "/?key=secret")
    assert connect().host == api.url.removeprefix("http://")
    monkeypatch.setenv(api.url_variable, "127.0.0.1:1")
    with pytest.raises(InputError, match=api.url_variable):
        connect()


def test_the_key_does_not_follow_a_redirect_to_another_host(api, connect, monkeypatch):
    seen = []

    def record(request):
        seen.append(str(request.headers))
        return Reply({})

    with serving(record) as elsewhere, serving(lambda _: Reply({}, 307, {"Location": elsewhere})) as url:
        monkeypatch.setenv(api.url_variable, url)
        connect().count(CONTROL)
    assert len(seen) == 1
    assert api.key not in seen[0]
