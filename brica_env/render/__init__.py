"""An episode as a picture, as text, in a window or in a file. pygame is imported at first use."""
