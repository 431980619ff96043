"""Speaking and listening. The devices belong to the user's session, so this side holds them, and not the daemon."""
