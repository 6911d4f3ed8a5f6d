"""Loops that checkpoint: learning from a corpus, and learning from reward."""
