"""The bus's requests."""
