"""The first run, downloads, trust, the doctor and autostart."""
