"""Reading what people say by rule, with no model and no storage."""
