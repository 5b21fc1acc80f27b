"""A conversation with one of OpenAI's models."""

from mcpcaliper.llm.completions import CompletionsChat

SdkChat = CompletionsChat
