"""Running commands so that they reach only the workspace."""
