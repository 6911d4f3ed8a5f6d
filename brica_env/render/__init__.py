"""Drawing an episode. Only `painter` and `window` import pygame, and only when first used."""
