"""The steps that write and change code, a small piece at a time."""
