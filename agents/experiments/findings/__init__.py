"""Questions that the paper left open."""
