"""Pretrained models from Hugging Face: as players in the game, and as scorers of text."""
