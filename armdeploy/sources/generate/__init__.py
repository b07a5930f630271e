"""Resources rendered from YAML files through Jinja templates."""
