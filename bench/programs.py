"""The speed of whole programs: plans, models and decoders."""

from dataclasses import dataclass, field

EAGER = "Tenon's eager calls"  # a yardstick, and not a peer


@dataclass
class Program:
    """Tenon's time or speed for one piece of work, beside its peers' in the same unit."""

    group: str
    name: str
    unit: str
    value: float
    peers: dict[str, float] = field(default_factory=dict)
    targets: dict[str, float] = field(default_factory=dict)  # the least ratio to each of some peers
    goal: float | None = None  # a target in the unit itself

    def ratio(self, other: float) -> float:
        return self.value / other if self.unit.endswith("/s") else other / self.value

    @property
    def best_peer_ratio(self) -> float | None:
        return min((self.ratio(value) for peer, value in self.peers.items() if peer != EAGER), default=None)

    def cells(self, mark_short: str) -> list[str]:
        """Return the name, the value, the ratios and the targets. A figure that is short of its target goes into mark_short."""

        def marked(text: str, ratio: float, target: float) -> str:
            return mark_short.format(text) if ratio < target else text

        value = marked(self.amount(self.value), self.ratio(self.goal or self.value), 1)
        ratios = [marked(f"{self.ratio(v):.2f}× {peer}", self.ratio(v), self.targets.get(peer, 0)) for peer, v in self.peers.items()]
        targets = [self.amount(self.goal)] if self.goal else []
        targets += [f"{target:g}× {peer}" for peer, target in self.targets.items() if peer in self.peers]
        return [self.name, value, ", ".join(ratios), ", ".join(targets)]

    def amount(self, value: float) -> str:
        return f"{value:,.0f} {self.unit}" if value >= 100 else f"{value:.3g} {self.unit}"

    def __str__(self) -> str:
        name, value, ratios, targets = self.cells("{} (MISSED)")
        return f"{name:40}{value:>18}  {ratios}" + (f"; target {targets}" if targets else "")
