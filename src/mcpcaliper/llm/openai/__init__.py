"""OpenAI's Chat Completions API, without strict mode."""
