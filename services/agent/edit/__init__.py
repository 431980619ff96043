"""Edits of files, a region at a time: find, generate, trim, splice, refactor."""
