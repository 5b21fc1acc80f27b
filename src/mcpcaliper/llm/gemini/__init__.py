"""The Gemini Developer API, with schemas in `parametersJsonSchema`."""
