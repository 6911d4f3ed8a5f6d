"""What a world draws with: a scene as plain data, and a painter, which imports pygame."""
