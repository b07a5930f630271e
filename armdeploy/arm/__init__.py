"""ARM's template language, evaluated offline."""
