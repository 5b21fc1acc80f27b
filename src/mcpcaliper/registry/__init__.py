"""The MCP registry: its API, its rows, and what they say to launch."""

DEFAULT_REGISTRY = "https://registry.modelcontextprotocol.io"
