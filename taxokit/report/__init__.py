"""Shows models and taxonomies as HTML."""
