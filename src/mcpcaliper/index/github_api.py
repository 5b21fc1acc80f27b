"""Requests to GitHub's API, within its rate limits."""

import email.utils
import os
import re
import time
from collections.abc import Callable, Mapping
from typing import Any

import httpx2

from mcpcaliper.index.web import Answer, NoAnswerError, Web, WebError
from mcpcaliper.model.clock import retry_after
from mcpcaliper.model.errors import InputError
from mcpcaliper.model.secrets import Redactor

_TOKEN_VARIABLES = ("GITHUB_TOKEN", "GH_TOKEN")
_MAX_WAIT = 300.0
_UNSTATED_WAIT = 60.0  # what GitHub asks for when no header says
_TRIES = 4
_MAX_SILENCES = 3


class GitHubError(Exception):
    """We could not see. It says nothing about the repository."""


class GitHubClosedError(GitHubError):
    """For now, other requests of this sort would fail too."""


def read_token() -> str | None:
    for name in _TOKEN_VARIABLES:
        if token := os.environ.get(name, "").strip():
            if not re.fullmatch(r"[!-~]+", token):
                raise InputError(f"{name} holds a space, a line break or a character that no token has")
            return token
    return None


class Api:
    def __init__(self, web: Web, token: str | None, say: Callable[[str], None]) -> None:
        self._web, self._say = web, say
        self.has_token = token is not None
        self._redactor = Redactor().plus([token] if token else [])
        self._not_before: dict[bool, float] = {}
        """By whether it is for searches, which have a limit of their own."""
        self._silences = 0

    def get(self, path: str, query: Mapping[str, str] | None = None) -> Any:
        """The JSON of the answer, or `None` for a 404. Raises `GitHubError`."""
        url = httpx2.URL(str(self._web.url).rstrip("/") + path, params=query)
        search = path.startswith("/search/")
        for _ in range(_TRIES):
            self._wait(self._not_before.get(search, 0) - time.monotonic())
            answer = self._send(url)
            wait = self._wait_asked(answer)
            self._not_before[search] = time.monotonic() + (wait or 0)
            if wait is None or answer.status not in (403, 429):
                return self._read(answer)
        raise GitHubClosedError(f"GitHub's rate limit still held after {_TRIES} tries")

    def _wait(self, seconds: float) -> None:
        if seconds > _MAX_WAIT:
            advice = "" if self.has_token else "; GITHUB_TOKEN would raise it"
            raise GitHubClosedError(f"GitHub's rate limit is used up for {seconds / 60:,.0f} minutes{advice}")
        if seconds >= 1:
            self._say(f"GitHub's rate limit is used up; waiting {seconds:.0f} s")
        time.sleep(max(seconds, 0))

    def _send(self, url: httpx2.URL) -> Answer:
        if self._silences >= _MAX_SILENCES:
            raise GitHubClosedError(f"GitHub failed {_MAX_SILENCES} requests in a row, and was not asked again")
        try:
            answer = self._web.get(url, "application/vnd.github+json")
        except WebError as error:
            self._silences += isinstance(error, NoAnswerError)
            # A redirect's address may be the new name of a repository that is private by now.
            reason = re.sub(r"https?://\S+", "an address", self._redactor.text(str(error)))
            raise GitHubError(f"GitHub could not be read: {reason}") from None
        self._silences = 0
        return answer

    def _wait_asked(self, answer: Answer) -> float | None:
        refused = answer.status in (403, 429)
        if refused and (seconds := retry_after(answer.headers)) is not None:
            return seconds
        reset = answer.headers.get("x-ratelimit-reset", "")
        if answer.headers.get("x-ratelimit-remaining") == "0" and re.fullmatch(r"[0-9]{1,12}", reset):
            return max(int(reset) - _their_time(answer), 0) + self._web.patience
        if answer.status == 429 or (refused and b"rate limit" in answer.body.lower()):
            return _UNSTATED_WAIT * self._web.patience
        return None

    def _read(self, answer: Answer) -> Any:
        if answer.status == 404:
            return None
        if answer.status == 401:
            advice = "check GITHUB_TOKEN or GH_TOKEN" if self.has_token else "set GITHUB_TOKEN"
            raise GitHubClosedError(f"GitHub answered HTTP 401: {advice}")
        if answer.status != 200:
            raise GitHubError(f"GitHub answered HTTP {answer.status}")
        try:
            value = answer.json()
        except WebError:
            value = None
        if not isinstance(value, dict | list):
            raise GitHubError("GitHub's reply is not usable JSON")
        return value


def _their_time(answer: Answer) -> float:
    """The reset is on GitHub's clock, which ours may differ from."""
    try:
        return email.utils.parsedate_to_datetime(answer.headers.get("date", "")).timestamp()
    except (ValueError, OverflowError):
        return time.time()
