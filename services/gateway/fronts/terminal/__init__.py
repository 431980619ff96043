"""The chat in a terminal. prompt-toolkit reads and rich draws; rich is loaded only once the prompt is up."""
