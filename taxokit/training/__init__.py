"""From a task to trained weights. ``learning`` is the way in."""
