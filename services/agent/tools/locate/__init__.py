"""Where a fault probably is, from a failing command or a description, with no chat model."""
