"""`hearth web`: a page on loopback, and the HTTP API behind it."""
