"""The browser workbench: a server on loopback, and the processes that do its work."""
