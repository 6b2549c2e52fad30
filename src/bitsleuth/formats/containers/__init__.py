"""Encrypted containers, one module each. None of them decrypts anything."""
