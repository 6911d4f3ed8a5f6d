"""An episode as text."""

from ..trajectories import MOVES, cells
from .poses import DEEDS, HEADINGS, poses
from .scene import Scene

ARROWS = dict(zip(MOVES, "<>^v", strict=True))


def as_text(scene: Scene) -> str:
    """The grid, then the episode in words.

    S is the start, G the goal, o the target, an arrow the Listener's trail, and @ the Listener.
    In SCAN the trail has w, r and j where it walked, ran and jumped to, and the arrow is the
    Listener with its heading.
    """
    marks: dict[tuple[int, int], str] = {}
    if scene.on_grid:
        target, trail = cells(scene.target), cells(scene.moves)
        marks = dict.fromkeys(target, "o")
        marks |= {cell: ARROWS[move] for cell, move in zip(trail, scene.moves, strict=False)}
        marks |= {target[-1]: "G", target[0]: "S"}
        marks[trail[-1]] = "@"
    elif scene.on_stage:
        target, stands = [pose.cell for pose in poses(scene.target)], poses(scene.moves)
        marks = dict.fromkeys(target, "o")
        deeds = zip(stands[1:], scene.moves, strict=True)
        marks |= {pose.cell: move[2].lower() for pose, move in deeds if DEEDS[move][0]}
        marks |= {target[-1]: "G", target[0]: "S"}
        arrows = {MOVES[move]: sign for move, sign in ARROWS.items()}
        marks[stands[-1].cell] = arrows[HEADINGS[stands[-1].quarters % 4]]
    lines = []
    if marks:
        xs, ys = (range(min(axis) - 1, max(axis) + 2) for axis in zip(*marks, strict=True))
        lines = [" ".join(marks.get((x, y), ".") for x in xs) for y in reversed(ys)]
    rows = {"Trajectory": scene.target, "Speaker": scene.words, "Listener": scene.moves}
    if scene.misheard is not None:
        rows |= {"Heard": scene.misheard, "Listener": rows.pop("Listener")}
    lines += [f"{name + ':':<12}{' '.join(symbols)}".rstrip() for name, symbols in rows.items()]
    return "\n".join([*lines, scene.status(scene.now)]) + "\n"
