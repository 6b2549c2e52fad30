"""Finding signatures, and variants of them, in files, streams and captures."""
