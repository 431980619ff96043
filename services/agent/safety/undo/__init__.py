"""The record of what each turn changed, and taking a turn back."""
