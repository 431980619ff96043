"""The file, its records, and their columns and vectors in RAM."""
