"""Anthropic's SDK, and the form of its tools and replies."""

import re
from collections.abc import Sequence
from typing import Any

import anthropic
import httpx2

from mcpcaliper.llm.access import TIMEOUT, Access
from mcpcaliper.llm.bodies import count_at, dig, encode, list_at, text_at, with_schema_as
from mcpcaliper.llm.choice import NO_SETTING
from mcpcaliper.llm.client import Client
from mcpcaliper.llm.interface import Json
from mcpcaliper.model.answer import Answer, ModelChoice, ToolCall

# These think only when asked to, and refuse an effort.
_WITHOUT_EFFORT = re.compile(r"claude-(3|haiku-4|sonnet-4(-[05]|-20|$)|opus-4(-[01]|-20|$))")


class SdkClient(Client):
    def __init__(self, choice: ModelChoice, access: Access, http: httpx2.Client) -> None:
        super().__init__(choice, access)
        is_token = access.key_variable == "ANTHROPIC_AUTH_TOKEN"
        self.sdk = anthropic.Anthropic(
            api_key=None if is_token else access.key,
            auth_token=access.key if is_token else None,
            base_url=access.base_url,
            http_client=http,
            timeout=TIMEOUT,
            max_retries=0,
        )
        self.versions = {
            "api": self.sdk.default_headers["anthropic-version"],
            "sdk": f"anthropic {anthropic.__version__}",
        }
        self.reasoning = reasoning_for(choice)

    def _send(self, method: str, path: str, body: Json | None) -> bytes:
        if method == "get":
            return self.sdk.get(path, cast_to=httpx2.Response).content
        return self.sdk.post(path, cast_to=httpx2.Response, content=encode(body)).content


def reasoning_for(choice: ModelChoice) -> Json:
    effort = choice.reasoning or (NO_SETTING if _WITHOUT_EFFORT.search(choice.model) else "low")
    return {} if effort == NO_SETTING else {"output_config": {"effort": effort}}


def offering(tools: Sequence[Any]) -> Json:
    """The members of a request that offer these tools. As in any client, an empty list is not sent."""
    return {"tools": [with_schema_as("input_schema", tool) for tool in tools]} if tools else {}


def read_reply(message: Any) -> Answer | None:
    """Whatever the stop reason, a message means that the list was accepted. `None` if this is no message."""
    if not isinstance(dig(message, "content"), list):
        return None
    return Answer(
        verdict="accepted",
        calls=tuple(
            ToolCall(name=text_at(block, "name"), arguments=block.get("input"))
            for block in list_at(message, "content")
            if dig(block, "type") == "tool_use"
        ),
        input_tokens=count_at(message, "usage", "input_tokens"),
        output_tokens=count_at(message, "usage", "output_tokens"),
    )
