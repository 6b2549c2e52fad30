"""Fuzzing the parsers with atheris. See docs/development.md."""
