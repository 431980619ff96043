"""Events and results in words, for every front."""
