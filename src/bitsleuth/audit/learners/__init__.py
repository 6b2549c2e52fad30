"""Learners. Each turns data that it has not yet seen into evidence against a sound source."""
