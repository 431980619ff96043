"""`hearth mcp`: the index and the memory as tools for any client of the Model Context Protocol."""
