"""What `hearth doctor` looks at. Nothing here writes a file, starts the supervisor or uses the network."""
