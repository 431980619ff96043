"""Turns text into speech, with Piper."""
