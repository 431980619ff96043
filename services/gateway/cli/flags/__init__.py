"""The command line's commands and flags, a module per area. These modules import nothing heavy."""
