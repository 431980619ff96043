"""What a line of a chat means: slash commands, `!command` and mentions. It draws nothing, so all fronts share it."""
