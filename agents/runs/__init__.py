"""Runs on disk: their folders, their checkpoints, resuming them and loading their agents."""
