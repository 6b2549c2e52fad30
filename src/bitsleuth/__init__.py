"""Say what made opaque bytes, with evidence and a measured error rate."""

__version__ = "0.1.0"
