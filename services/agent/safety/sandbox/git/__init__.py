"""What makes git in the sandbox do as the user's own git does, or refuse."""
