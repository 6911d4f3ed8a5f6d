"""A real window."""

import time

from .painter import HEIGHT, WIDTH, pygame  # type: ignore[attr-defined]
from .picture import draw
from .scene import Moment, Scene

_START = Moment(0, 0, False)


class Window:
    """Animates from what it last showed to what it is given."""

    def __init__(self) -> None:
        pygame.display.init()
        self._window = pygame.Window("brica", (WIDTH, HEIGHT))
        self._last: Scene | None = None
        self._keys: list[str] = []
        self.open, self._played = True, False

    @property
    def visible(self) -> bool:
        """Whether there is a screen behind the window."""
        return pygame.display.get_driver() not in ("dummy", "offscreen")

    def show(self, scene: Scene, moves_a_second: float) -> None:
        last, self._last = self._last, scene
        goes_on = last is not None and not last.over and _continues(scene, last)
        since = last.now if last is not None and goes_on else _START
        frames = [] if scene == last else list(scene.moments(since))
        for moment, share in frames or [(scene.now, 0)]:
            due = time.monotonic() + share / moves_a_second
            if not self._poll():
                return
            picture = pygame.image.frombytes(draw(scene, moment).tobytes(), (WIDTH, HEIGHT), "RGB")
            self._window.get_surface().blit(picture, (0, 0))
            self._window.flip()
            if not (self._played and self._keys):  # A player who types ahead does not wait.
                time.sleep(max(0, due - time.monotonic()))

    def _poll(self) -> bool:
        for event in pygame.event.get() if self.open else ():
            if event.type in (pygame.QUIT, pygame.WINDOWCLOSE):
                self.close()
            elif event.type == pygame.KEYDOWN:
                self._keys.append(pygame.key.name(event.key))
            elif event.type == pygame.WINDOWEXPOSED and self.open and self._last is not None:
                self._window.get_surface()
                self._window.flip()
        return self.open

    def next_key(self) -> str | None:
        """Wait for a key, and return its name, or None once the window is closed."""
        self._played = True
        while self._poll() and not self._keys:
            time.sleep(0.01)
        return self._keys.pop(0) if self.open else None

    def close(self) -> None:
        if self.open:
            self.open = False
            self._window.destroy()


def _continues(scene: Scene, last: Scene) -> bool:
    said, walked = scene.words[: len(last.words)], scene.moves[: len(last.moves)]
    return (scene.target, said, walked) == (last.target, last.words, last.moves)
