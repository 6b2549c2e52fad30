"""Statistics of bits, bytes and blocks."""
