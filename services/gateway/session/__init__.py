"""One conversation, whatever the front: its state, its commands, and the driver of its turns."""
