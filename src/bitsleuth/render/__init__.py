"""Text, JSON and plots from the same results."""
