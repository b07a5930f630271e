"""The command that compares two sources."""
