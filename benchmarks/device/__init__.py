"""What Hearth must do to run for weeks on a small board."""
