"""The two ways of getting the next action from a model."""
