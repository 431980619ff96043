"""Turns that use tools: the native loop for capable models, and plan-then-execute for small ones."""
