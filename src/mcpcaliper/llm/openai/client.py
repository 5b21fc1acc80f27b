"""OpenAI's SDK, and the form of its tools and replies."""

import re
from collections.abc import Sequence
from typing import Any

import httpx2
import openai

from mcpcaliper.llm.access import TIMEOUT, Access
from mcpcaliper.llm.bodies import count_at, decode, dig, encode, list_at, text_at, with_schema_as
from mcpcaliper.llm.choice import NO_SETTING
from mcpcaliper.llm.client import Client
from mcpcaliper.llm.interface import Json
from mcpcaliper.model.answer import Answer, ModelChoice, ToolCall

ENDPOINT = "/v1/chat/completions"
_LOWEST_EFFORT = (
    (r"gpt-[34]|chatgpt|.*-chat\b", NO_SETTING),  # these do not reason
    (r"o\d|gpt-oss", "low"),
    (r"gpt-5(-|:|$)", "minimal"),
    (r"", "none"),  # from gpt-5.6 on, any other effort is an error beside tools
)


class SdkClient(Client):
    def __init__(self, choice: ModelChoice, access: Access, http: httpx2.Client) -> None:
        super().__init__(choice, access)
        self.sdk = openai.OpenAI(
            api_key=access.key, base_url=access.base_url, http_client=http, timeout=TIMEOUT, max_retries=0
        )
        self.versions = {"api": ENDPOINT, "sdk": f"openai {openai.__version__}"}
        self.reasoning = reasoning_for(choice)

    def _send(self, method: str, path: str, body: Json | None) -> bytes:
        if method == "get":
            return self.sdk.get(path, cast_to=httpx2.Response).content
        return self.sdk.post(path, cast_to=httpx2.Response, content=encode(body)).content


def reasoning_for(choice: ModelChoice) -> Json:
    base = choice.model.removeprefix("ft:").rpartition("/")[2]
    effort = choice.reasoning or next(effort for family, effort in _LOWEST_EFFORT if re.match(family, base))
    return {} if effort == NO_SETTING else {"reasoning_effort": effort}


def offering(tools: Sequence[Any]) -> Json:
    """The members of a request that offer these tools. As in any client, an empty list is not sent."""
    functions = [{"type": "function", "function": with_schema_as("parameters", tool)} for tool in tools]
    return {"tools": functions} if functions else {}


def read_reply(completion: Any) -> Answer | None:
    """Whatever the finish reason, a completion means that the list was accepted. `None` if this is none."""
    if not isinstance(dig(completion, "choices"), list):
        return None
    calls = [call for choice in completion["choices"] for call in list_at(choice, "message", "tool_calls")]
    return Answer(
        verdict="accepted",
        calls=tuple(_read_call(dig(call, "function")) for call in calls),
        input_tokens=count_at(completion, "usage", "prompt_tokens"),
        output_tokens=count_at(completion, "usage", "completion_tokens"),
    )


def _read_call(function: Any) -> ToolCall:
    arguments = dig(function, "arguments")
    return ToolCall(
        name=text_at(function, "name"), arguments=decode(arguments) if isinstance(arguments, str) else arguments
    )
