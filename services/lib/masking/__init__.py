"""Finding secrets in text, and the placeholders that a model sees in their place."""
