"""Reviews of diffs."""
