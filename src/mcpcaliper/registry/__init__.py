"""The MCP registry: its API, its rows, and what they say to launch."""
