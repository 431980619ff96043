"""Turns speech into text, with Whisper."""
