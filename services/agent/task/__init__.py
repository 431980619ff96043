"""Carries a request out: the loop, its two policies, the checks and the report."""
