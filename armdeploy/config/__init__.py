"""Variable groups and flags: what one environment does differently."""
