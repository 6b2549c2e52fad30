"""Turning what the user names into bytes."""
