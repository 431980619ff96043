"""Reviews, commit messages and shell one-liners, as commands and when they are asked for in words."""
