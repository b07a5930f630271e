"""Writes and fixes variable groups."""
