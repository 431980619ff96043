"""Guided: for a model that cannot be trusted to call tools. It answers one small question at a time."""
