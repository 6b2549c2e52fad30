"""Errors, results, limits and safe output, shared by every layer."""
