"""The open store, and the changes that touch all of it: reading, erasing, importing."""
