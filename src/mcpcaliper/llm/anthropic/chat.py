"""A conversation in the form of Anthropic's Messages."""

from mcpcaliper.llm.anthropic.client import SdkClient, offering
from mcpcaliper.llm.bodies import count_at, dig, list_at, text_at
from mcpcaliper.llm.chatting import NO_WORDS, BaseChat, Form, call_id
from mcpcaliper.llm.conversation import Prompt, Reply, ToolResult
from mcpcaliper.llm.interface import Json
from mcpcaliper.model.answer import ToolCall


class SdkChat(BaseChat[SdkClient]):
    def _request(self, prompt: Prompt, form: Form) -> tuple[str, Json]:
        body: Json = {
            "model": self.client.choice.model,
            "max_tokens": prompt.max_output_tokens,
            "messages": _messages(prompt),
            **offering(prompt.tools),
            **self._reasoning(form),
        }
        if prompt.system:
            body["system"] = prompt.system
        if prompt.tools and not prompt.may_call:
            body["tool_choice"] = {"type": "none"}
        if prompt.reply_schema is not None:
            shape = {"type": "json_schema", "schema": prompt.reply_schema}
            body["output_config"] = {**body.get("output_config", {}), "format": shape}
        return "/v1/messages", body

    def _read(self, response: Json, prompt: Prompt) -> Reply:
        blocks: list[Json] = []
        calls: list[ToolCall] = []
        for block in list_at(response, "content"):
            kind = text_at(block, "type")
            if kind == "tool_use":
                call = ToolCall(name=text_at(block, "name"), arguments=block.get("input", {}))
                calls.append(call)
                id_ = call_id(block.get("id"), _call_ids(blocks), prompt)
                arguments = call.arguments if isinstance(call.arguments, dict) else {}
                blocks.append({**block, "id": id_, "name": call.name or "unnamed", "input": arguments})
            elif kind and (kind != "text" or text_at(block, "text").strip()):  # blank text is refused in a history
                blocks.append(block)
        text = "".join(block["text"] for block in blocks if block["type"] == "text")
        return Reply(
            text=text,
            calls=tuple(calls),
            cut=dig(response, "stop_reason") in ("max_tokens", "model_context_window_exceeded"),
            input_tokens=count_at(response, "usage", "input_tokens"),
            output_tokens=count_at(response, "usage", "output_tokens"),
            native=blocks if text or calls else None,
        )


def _call_ids(blocks: list[Json]) -> list[str]:
    return [block["id"] for block in blocks if block["type"] == "tool_use"]


def _result(id_: str, result: ToolResult) -> Json:
    content = result.text if result.text.strip() else NO_WORDS
    return {"type": "tool_result", "tool_use_id": id_, "content": content, "is_error": result.is_error}


def _messages(prompt: Prompt) -> list[Json]:
    messages: list[Json] = []
    for turn in prompt.turns:
        if isinstance(turn, str):
            messages.append({"role": "user", "content": turn})
        elif isinstance(turn, Reply):
            messages.append({"role": "assistant", "content": turn.native or turn.text or NO_WORDS})
        else:
            pairs = zip(_call_ids(list_at(messages[-1], "content")), turn, strict=True)
            messages.append({"role": "user", "content": [_result(*pair) for pair in pairs]})
    return messages
