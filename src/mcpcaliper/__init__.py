"""An instrument that measures Model Context Protocol (MCP) servers."""
