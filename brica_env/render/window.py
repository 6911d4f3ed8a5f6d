"""A real window."""

import time
from weakref import WeakSet

from ..drawing.painter import HEIGHT, WIDTH, pygame  # type: ignore[attr-defined]
from ..worlds.scene import Moment, Scene
from .picture import draw

_START = Moment(0, 0, False)
_EVENTS = (pygame.WINDOWCLOSE, pygame.KEYDOWN, pygame.WINDOWEXPOSED)
_UNUSED = (pygame.MOUSEMOTION, pygame.KEYUP, pygame.TEXTINPUT)
"""These would fill the queue in the end."""
_WINDOWS: WeakSet["Window"] = WeakSet()
"""Those that are on the screen."""


def _end_windows() -> None:
    """Let go of every window, before another opens.

    Another package may quit pygame, which frees the windows but leaves their handles. A new window
    can get the same address, and an old handle would then draw in it or destroy it.
    """
    while _WINDOWS:
        _WINDOWS.pop()._window.destroy()


def _notice_ended_windows() -> None:
    """`pygame.display.quit()`, unlike `pygame.quit()`, gives no notice."""
    try:
        for window in _WINDOWS:
            window._window.get_surface()
    except pygame.error:
        _end_windows()


class Window:
    """Animates from what it last showed to what it is given."""

    def __init__(self, played: bool = False) -> None:
        self._last: Scene | None = None
        self._keys: list[str] = []
        self._played = played
        self.open = True
        self._open_window()

    def _open_window(self) -> None:
        _notice_ended_windows()
        pygame.display.init()
        pygame.register_quit(_end_windows)
        self._window = pygame.Window("brica", (WIDTH, HEIGHT))
        self._window.get_surface()
        _WINDOWS.add(self)

    @property
    def visible(self) -> bool:
        """Whether there is a screen behind the window."""
        return pygame.display.get_driver() not in ("dummy", "offscreen")

    def show(self, scene: Scene, moves_a_second: float) -> None:
        frames = [] if scene == self._last else _frames(scene, self._last)
        self._last = scene
        for shown, moment, share in frames or [(scene, scene.now, 0)]:
            due = time.monotonic() + share / moves_a_second
            if not self._poll():
                return
            picture = pygame.image.frombytes(draw(shown, moment).tobytes(), (WIDTH, HEIGHT), "RGB")
            self._window.get_surface().blit(picture, (0, 0))
            self._window.flip()
            if not (self._played and self._keys):  # A player who types ahead does not wait.
                time.sleep(max(0, due - time.monotonic()))

    def _poll(self) -> bool:
        """Handle the events of all our windows, which share one queue. Returns `open`."""
        if not self.open:
            return False
        _notice_ended_windows()
        if self not in _WINDOWS:
            self._open_window()
        if self._played and pygame.event.get(pygame.QUIT):
            self.close()
        others = []
        for event in pygame.event.get(_EVENTS):
            source = getattr(event, "window", None)
            owners = (window for window in _WINDOWS if window._window is source)
            owner = next(owners, self if source is None and self._played else None)
            if owner is not None:
                owner._handle(event)
            elif event.type != pygame.WINDOWEXPOSED:
                others.append(event)
        if pygame.display.get_surface() is not None:  # They are for another package's window.
            for event in others:
                pygame.event.post(event)
        else:
            pygame.event.clear(_UNUSED, pump=False)
        return self.open

    def _handle(self, event: pygame.event.Event) -> None:
        if event.type == pygame.WINDOWCLOSE:
            self.close()
        elif event.type == pygame.KEYDOWN:
            typed = getattr(event, "unicode", "")
            is_letter = typed.isprintable() and typed.strip()
            self._keys.append(typed if is_letter else pygame.key.name(event.key))
        elif self.open:
            self._window.flip()

    def next_key(self) -> str | None:
        """Wait for a key, and return its letter or name, or None once the window is closed."""
        while self._poll() and not self._keys:
            time.sleep(0.01)
        return self._keys.pop(0) if self.open else None

    def close(self) -> None:
        if self.open:
            self.open = False
            _WINDOWS.discard(self)
            self._window.destroy()


def _frames(scene: Scene, last: Scene | None) -> list[tuple[Scene, Moment, float]]:
    """What has happened since the last scene, or all of an episode that is new."""
    rounds = scene.rounds
    since = _START
    if last is not None and not last.over and _continues(scene, last):
        rounds = rounds[len(last.earlier) :]
        since = last.now
    return [
        (played, *frame)
        for played in rounds
        for frame in played.moments(since if played is rounds[0] else _START)
    ]


def _continues(scene: Scene, last: Scene) -> bool:
    if len(scene.earlier) < len(last.earlier):
        return False
    scene = scene.rounds[len(last.earlier)]
    said = scene.words[: len(last.words)]
    walked = scene.moves[: len(last.moves)]
    is_same_task = scene.target == last.target or last.reporting or last.viewer
    return bool(is_same_task) and (said, walked) == (last.words, last.moves)
