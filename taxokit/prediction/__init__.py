"""From a model's rows to its answers. ``ranking`` is the way in."""
