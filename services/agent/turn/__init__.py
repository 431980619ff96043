"""Runs one turn: gather, understand, dispatch, save."""
