"""The command that validates a source."""
