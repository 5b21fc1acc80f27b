"""A conversation in the form of Gemini's generateContent."""

from typing import Any

from mcpcaliper.llm.bodies import count_at, dig, list_at, text_at
from mcpcaliper.llm.chatting import NO_WORDS, BaseChat, Form
from mcpcaliper.llm.conversation import Prompt, Reply, ToolResult
from mcpcaliper.llm.gemini.client import SdkClient, offering, read_reply
from mcpcaliper.llm.interface import Json


class SdkChat(BaseChat[SdkClient]):
    schema_beside_calls = False  # only some of the models take both

    def _request(self, prompt: Prompt, form: Form) -> tuple[str, Json]:
        config: Json = {"maxOutputTokens": prompt.max_output_tokens, **self._reasoning(form)}
        if prompt.reply_schema is not None:
            config |= {"responseMimeType": "application/json", "responseJsonSchema": prompt.reply_schema}
        body: Json = {"contents": _contents(prompt), **offering(prompt.tools), "generationConfig": config}
        if prompt.system:
            body["systemInstruction"] = {"parts": [{"text": prompt.system}]}
        if prompt.tools and not prompt.may_call:
            body["toolConfig"] = {"functionCallingConfig": {"mode": "NONE"}}
        return f"{self.client.model_path}:generateContent", body

    def _read(self, response: Json, prompt: Prompt) -> Reply:
        candidate = next(iter(list_at(response, "candidates")), None)
        parts = [part for part in list_at(candidate, "content", "parts") if isinstance(part, dict)]
        answer = read_reply({**response, "candidates": [candidate]})
        assert answer is not None  # it has candidates
        text = "".join(text_at(part, "text") for part in parts if not part.get("thought"))
        return Reply(
            text=text,
            calls=answer.calls,
            cut=dig(candidate, "finishReason") == "MAX_TOKENS",
            input_tokens=count_at(response, "usageMetadata", "promptTokenCount"),
            output_tokens=answer.output_tokens,
            native=parts if text or answer.calls else None,
        )


def _result(call: Any, result: ToolResult) -> Json:
    id_ = {"id": call["id"]} if call.get("id") else {}
    response = {"error" if result.is_error else "output": result.text}
    return {"functionResponse": {**id_, "name": text_at(call, "name"), "response": response}}


def _contents(prompt: Prompt) -> list[Json]:
    contents: list[Json] = []
    for turn in prompt.turns:
        if isinstance(turn, str):
            contents.append({"role": "user", "parts": [{"text": turn}]})
        elif isinstance(turn, Reply):
            contents.append({"role": "model", "parts": turn.native or [{"text": turn.text or NO_WORDS}]})
        else:
            calls = [call for part in contents[-1]["parts"] if isinstance(call := dig(part, "functionCall"), dict)]
            contents.append({"role": "user", "parts": [_result(*pair) for pair in zip(calls, turn, strict=True)]})
    return contents
