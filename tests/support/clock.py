"""A toy world in one file: the Listener turns the hand of a clock to the Speaker's hour."""

import math

import brica_env

TICK, LEAP = 3, 4  # Token ids start at 3, in the order of `actions`.


class Clock(brica_env.World):
    """TICK turns the hand by one hour, and LEAP by four. Any way to the right hour succeeds."""

    name = "clock"
    actions = ("TICK", "LEAP")

    def __init__(self, hours=24):
        self.hours = hours

    def meanings(self):
        return [" ".join(["LEAP"] * (h // 4) + ["TICK"] * (h % 4)) for h in range(1, self.hours)]

    def describe(self, meaning):
        return [f"leap {meaning.count('LEAP')} tick {meaning.count('TICK')}"]

    def features(self, meanings):
        return [[meaning.count("LEAP"), meaning.count("TICK")] for meaning in meanings]

    def success(self, targets, walks):
        return self.hour(targets) == self.hour(walks)

    def hour(self, walks):
        return ((walks == TICK).sum(axis=1) + 4 * (walks == LEAP).sum(axis=1)) % self.hours

    def draw(self, painter, box, scene, moment):
        left, top, side, _ = box
        x, y = left + side / 2, top + side / 2
        painter.disc((x, y), side / 2, "#ffffff")
        hands = [(scene.moves[: int(moment.moves)], 8, "#1f2430")]
        if not scene.secret:
            hands.insert(0, (scene.target, 24, "#b3d5e8"))
        for actions, width, colour in hands:
            angle = math.tau * (actions.count("TICK") + 4 * actions.count("LEAP")) / self.hours
            tip = x + 0.4 * side * math.sin(angle), y - 0.4 * side * math.cos(angle)
            painter.line([(x, y), tip], width, colour)
