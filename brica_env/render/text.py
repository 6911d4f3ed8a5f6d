"""An episode as text."""

from ..drawing.scene import Scene


def as_text(scene: Scene) -> str:
    """The world, if it draws itself as text, and then the episode in words."""
    rows = {"Trajectory": ("hidden",) if scene.secret else scene.target, "Speaker": scene.words}
    if scene.misheard is not None:
        rows["Heard"] = scene.misheard
    rows["Listener"] = scene.moves
    lines = [f"{name + ':':<12}{' '.join(symbols)}".rstrip() for name, symbols in rows.items()]
    return "\n".join([*scene.world.draw_text(scene), *lines, scene.status(scene.now)]) + "\n"
