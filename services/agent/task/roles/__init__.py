"""Roles: parts of a turn that are handed to a fresh context, with tools and a model of its own."""
