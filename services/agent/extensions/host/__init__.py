"""The process in which one Python file runs, or one MCP server is spoken to, apart from the agent."""
