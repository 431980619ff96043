"""Saved conversations: storing, compacting and erasing them."""
