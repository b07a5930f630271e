"""Turns Git-mode files into the ARM template that Studio would publish from them."""
