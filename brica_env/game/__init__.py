"""The game: its rules, one episode in plain Python, and many turns at once in NumPy."""
