"""Secrets: the value that holds one, what counts as one, and how it is masked."""
