"""Learning from a teacher, from a parent and from reward."""
