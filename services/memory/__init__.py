"""Long-term memory: records, what is derived from them, and recall."""
