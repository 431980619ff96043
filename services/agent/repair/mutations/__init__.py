"""Small changes to the syntax tree, which need no model. Each has a cost: the negative logarithm of its odds."""
