"""Individual and iterated learning."""
