"""Modules that run in the project's own Python, 3.8 or later, and so import nothing but its standard library."""
