"""Google's SDK, and the form of its tools and replies."""

import re
from collections.abc import Sequence
from typing import Any
from urllib.parse import quote

import httpx2
from google import genai
from google.genai import types

from mcpcaliper.llm.access import TIMEOUT_SECONDS, Access
from mcpcaliper.llm.bodies import count_at, dig, list_at, text_at, with_schema_as
from mcpcaliper.llm.choice import NO_SETTING
from mcpcaliper.llm.client import Client
from mcpcaliper.llm.interface import Json
from mcpcaliper.model.answer import Answer, ModelChoice, ToolCall

# A number is a budget of tokens, and a word is a level.
_LOWEST_THINKING = (
    (r"gemini-(1\.|2\.0)|gemma", NO_SETTING),
    (r"gemini-2\.5-pro", "128"),  # cannot be turned off
    (r"gemini-2\.5", "0"),
    (r"gemini-3(\.[15])?-flash-lite|gemini-3-flash", "minimal"),
    (r"", "low"),  # `minimal` is an error on 3.8 Flash
)


class SdkClient(Client):
    def __init__(self, choice: ModelChoice, access: Access, http: httpx2.Client) -> None:
        super().__init__(choice, access)
        options = types.HttpOptions(base_url=access.base_url, httpx_client=http, timeout=TIMEOUT_SECONDS * 1000)
        # Left to itself, the SDK lets a variable in the environment turn it to Vertex AI.
        self.sdk = genai.Client(vertexai=False, api_key=access.key, http_options=options)
        # The public methods check and rewrite tools, and `count_tokens` takes none. This is the layer under them.
        self._api = self.sdk._api_client
        self.versions = {
            "api": self._api.get_read_only_http_options()["api_version"],
            "sdk": f"google-genai {genai.__version__}",
        }
        self.reasoning = reasoning_for(choice)
        self.model_path = f"models/{quote(choice.model, safe='')}"

    def _send(self, method: str, path: str, body: Json | None) -> str:
        return self._api.request(method, path, body or {}).body or ""


def reasoning_for(choice: ModelChoice) -> Json:
    """Members of `generationConfig`."""
    level = choice.reasoning or next(level for family, level in _LOWEST_THINKING if re.match(family, choice.model))
    if level == NO_SETTING:
        return {}
    is_budget = re.fullmatch(r"-?[0-9]+", level)
    return {"thinkingConfig": {"thinkingBudget": int(level)} if is_budget else {"thinkingLevel": level}}


def offering(tools: Sequence[Any]) -> Json:
    """The members of a request that offer these tools. As in any client, an empty list is not sent."""
    declarations = [with_schema_as("parametersJsonSchema", tool) for tool in tools]
    return {"tools": [{"functionDeclarations": declarations}]} if declarations else {}


def read_reply(response: Any) -> Answer | None:
    """Even a blocked or cut response means that the list was accepted. `None` if this is no response."""
    if all(dig(response, key) is None for key in ("candidates", "promptFeedback", "usageMetadata")):
        return None
    parts = [part for candidate in list_at(response, "candidates") for part in list_at(candidate, "content", "parts")]
    calls = [call for part in parts if isinstance(call := dig(part, "functionCall"), dict)]
    usage = dig(response, "usageMetadata")
    written, thought = count_at(usage, "candidatesTokenCount"), count_at(usage, "thoughtsTokenCount")
    return Answer(
        verdict="accepted",
        calls=tuple(ToolCall(name=text_at(call, "name"), arguments=call.get("args", {})) for call in calls),
        input_tokens=count_at(usage, "promptTokenCount"),
        output_tokens=None if usage is None else (written or 0) + (thought or 0),  # a zero is left out
    )
