"""Having the system start Hearth at login, and again if it fails."""
