"""Data Factory's model: resource types, references, activities and expressions."""
