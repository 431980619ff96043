"""Answers to questions: retrieve, fit, generate, cite."""
