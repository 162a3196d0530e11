"""Timing several sides in turns."""

import math
import statistics
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

Timer = Callable[[int], float]  # from a number of calls to the seconds for one

FAR_BEHIND = 3  # a peer so many times slower than another of its league cannot decide a ratio, and gets no more turns


@dataclass
class Side:
    """Tenon, a peer or a limit, with its ways to run one row."""

    timers: Sequence[Timer]
    league: str = ""
    times: list[float] = field(default_factory=list)
    error: str = ""

    @property
    def seconds(self) -> float | None:
        return statistics.median(self.times) if self.times and not self.error else None


@dataclass
class Clock:
    rounds: int
    turn: float  # the least seconds
    threads: int

    def settle(self, side: Side) -> None:
        """Wait until a side's threads have stopped spinning: OpenMP's go on for milliseconds, Go's for less."""
        nap = 0.012  # some kernels count CPU time in ticks of 10 ms
        for _ in range(50 if self.threads > 1 else 0):
            used = time.process_time()
            time.sleep(nap if side.league == "python" else 0.002)
            if side.league != "python" or time.process_time() - used < nap / 4:
                return

    def take(self, side: Side, timer: Timer, calls: int) -> float:
        """Time one turn. A side that fails is out, and the others go on."""
        try:
            return timer(calls)
        except Exception as failure:
            side.error = f"{failure}"[:200] or type(failure).__name__
            return math.inf
        finally:
            self.settle(side)

    def trial(self, side: Side, timer: Timer) -> float:
        seconds = self.take(side, timer, 1)
        if seconds < self.turn / 4:  # one short call is mostly the wait for the device
            seconds = self.take(side, timer, math.ceil(self.turn / 4 / max(seconds, 1e-7)))
        return seconds

    def race(self, sides: list[Side]) -> None:
        """Find each side's fastest way, and time those in turns."""
        fastest = [min(((self.trial(side, timer), timer) for timer in side.timers), key=lambda pair: pair[0]) for side in sides]
        running = []
        for side, (seconds, timer) in zip(sides, fastest):
            leader = min(best for other, (best, _) in zip(sides, fastest) if other.league == side.league)
            if side.league and seconds > max(FAR_BEHIND * leader, self.turn):
                side.times.append(seconds)
            else:
                running.append((side, timer, math.ceil(self.turn / seconds)))
        for _ in range(self.rounds):
            for side, timer, calls in running:
                if not side.error:
                    side.times.append(self.take(side, timer, calls))
