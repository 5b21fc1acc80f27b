"""The server lists that MCP clients keep. They are only read: nothing here writes a file or starts a program."""
