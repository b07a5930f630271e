"""Talks to Azure Resource Manager. The SDK loads only when `connection` is imported."""
