"""A write-ahead journal of what each turn changed, and taking a turn back or making it again."""
