"""Where people and programs meet Hearth: the terminal, the page, ACP and MCP."""
