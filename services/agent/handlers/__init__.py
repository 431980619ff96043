"""The bus's requests, other than a turn."""
