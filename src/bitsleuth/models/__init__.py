"""The model file, and inference that needs only NumPy."""
