"""Running tests in a sandboxed copy of the workspace, and reading how they went."""
