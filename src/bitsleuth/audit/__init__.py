"""Find and locate leaks in a cipher or generator."""
