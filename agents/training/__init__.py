"""Training, with no run folder in it: losses, phases that checkpoint, and recipes of phases."""
