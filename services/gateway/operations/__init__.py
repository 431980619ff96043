"""What the commands, the slash commands, the page and the editors all do."""
