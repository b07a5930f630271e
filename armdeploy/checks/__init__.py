"""Guards, which refuse a plan before the first write, and advice, which does not."""
