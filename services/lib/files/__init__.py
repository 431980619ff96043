"""Which files of a workspace count, and when they change."""
