"""Reading from and writing to this process's terminal."""
