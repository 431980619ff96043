"""Reaching the user's SQLite, PostgreSQL and MySQL databases. Each call has a connection of its own."""
