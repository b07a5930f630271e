"""Carries out a plan, and cleans up after whatever goes wrong."""
