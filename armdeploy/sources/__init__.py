"""Where resources come from: git, published templates and generated files."""
