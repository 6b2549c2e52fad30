"""Decoding layers and recognising file types."""
