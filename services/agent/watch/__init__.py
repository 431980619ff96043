"""The agent's side of `hearth watch`."""
