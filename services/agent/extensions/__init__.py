"""What the user and the workspace add to a turn: instructions, skills, hooks, middleware, tools and MCP servers."""
