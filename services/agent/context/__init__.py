"""A turn's context and the plug-in protocol. It imports no other part of the agent."""
