"""What holds, what held, and how a new statement changes that."""
