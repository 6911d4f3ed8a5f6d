"""What a world draws with: colours, fonts and a painter, which imports pygame."""
