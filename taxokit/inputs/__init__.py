"""Checks what a user gives, and turns it into rows and labels. ``preparing`` is the way in."""
