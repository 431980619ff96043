"""From a failing check to a patch that passes it."""
