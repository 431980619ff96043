"""`hearth models bench`: a model's speed, and how it does on small tasks under each policy."""
