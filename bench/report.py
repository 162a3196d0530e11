"""The results of compare.py, and how they stand against Tenon's targets."""

import json
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from statistics import geometric_mean

# The fastest peer's time over Tenon's, as the geometric mean of a group's rows.
TARGETS = {
    "cpu": {"slice": 1.5, "movement": 2.5, "elementwise": 2, "reduce": 1.6, "matmul": 1.1, "conv": 1, "attention": 1.2},
    "cuda": {
        "slice": 1.55, "movement": 1.9, "elementwise": 1.15, "reduce": 1.3, "matmul": 1, "conv": 1, "attention": 0.7,
    },
}  # fmt: skip
MATMUL_WITHOUT_CUBLASLT = 0.55
WORST_ROW = 0.9
LAYER_GROUPS = ("matmul", "conv", "attention")  # on a GPU, the targets for the worst row and OpenCL leave these out
SHARE_OF_COPY = 0.9
SHARE_OF_CUDA = 0.85

HEADING = (
    f"{'row':46}{'Tenon µs':>10}{'GB/s':>8}{'GFLOP/s':>9}"
    f"{'PyTorch µs':>12}{'NumPy µs':>10}{'ratio':>7}{'of copy':>9}  kernel"
)


@dataclass
class Result:
    """One row on one device. Times are medians, for one call."""

    device: str
    threads: int
    group: str
    name: str
    op: str
    kernel: str
    bytes: int
    flops: int
    seconds: float | None
    copy_seconds: float | None
    peer_seconds: dict[str, float]
    error: str
    skipped: bool

    @property
    def platform(self) -> str:
        return self.device.partition(":")[0]

    @property
    def ratio(self) -> float | None:
        return min(self.peer_seconds.values()) / self.seconds if self.seconds and self.peer_seconds else None

    @property
    def share_of_copy(self) -> float | None:
        return self.copy_seconds / self.seconds if self.seconds and self.copy_seconds else None

    def to_json(self) -> str:
        return json.dumps(asdict(self) | {"ratio": self.ratio})

    def __str__(self) -> str:
        label = f"{self.device}/{self.group}/{self.name}".ljust(46)
        if not self.seconds:
            return label + (self.error if self.skipped else f"FAILED: {self.error}")
        torch, numpy = (self.peer_seconds.get(peer, 0) * 1e6 for peer in ("torch", "numpy"))
        columns = [
            (self.seconds * 1e6, 10, ".1f"),
            (self.bytes / self.seconds / 1e9, 8, ".1f"),
            (self.flops / self.seconds / 1e9, 9, ".1f"),
            (torch, 12, ".1f"),
            (numpy, 10, ".1f"),
            (self.ratio, 7, ".2f"),
            (self.share_of_copy, 9, ".0%"),
        ]
        cells = ((format(value, style) if value else "-").rjust(width) for value, width, style in columns)
        return f"{label}{''.join(cells)}  {self.kernel}"


def figure(label: str, values: list[float | None], target: float | None) -> Iterator[str]:
    """Yield a line for the geometric mean of the values that were measured, if any were."""
    measured = [value for value in values if value]
    if measured:
        mean = geometric_mean(measured)
        verdict = f"  target {target:.2f} {'met' if mean >= target else 'MISSED'}" if target else ""
        missing = f"  (only {len(measured)} of {len(values)} rows)" if len(measured) < len(values) else ""
        yield f"{label:60}{mean:6.2f}{verdict}{missing}"


def summarize(results: list[Result]) -> Iterator[str]:
    on_cuda = {(r.group, r.name): r.seconds for r in results if r.platform == "cuda"}

    def share_of_cuda(r: Result) -> float | None:
        seconds = on_cuda.get((r.group, r.name))
        return seconds / r.seconds if seconds and r.seconds else None

    for device in dict.fromkeys(r.device for r in results):
        rows = [r for r in results if r.device == device]
        targets = TARGETS.get(rows[0].platform, {})
        if rows[0].platform == "cuda" and not any("cublas" in r.kernel.lower() for r in rows):
            targets = targets | {"matmul": MATMUL_WITHOUT_CUBLASLT}
        for group in dict.fromkeys(r.group for r in rows):
            label, members = f"{device}/{group}", [r for r in rows if r.group == group]
            yield from figure(label, [r.ratio for r in members], targets.get(group))
            slices = [r for r in members if r.op == "Slice"]
            yield from figure(f"{label}, Slice alone", [r.ratio for r in slices], targets.get(group))
            shares = [r.share_of_copy for r in slices if r.copy_seconds]
            yield from figure(f"{label}, long rows as a share of a plain copy", shares, SHARE_OF_COPY)
            if rows[0].platform == "opencl":
                share = None if group in LAYER_GROUPS else SHARE_OF_CUDA
                yield from figure(f"{label}, as a share of CUDA", list(map(share_of_cuda, members)), share)
        bound = [r for r in rows if r.platform == "cpu" or r.group not in LAYER_GROUPS]
        worst = min(bound or rows, key=lambda r: r.ratio or float("inf"))
        label = f"{device}, the worst row: {worst.group}/{worst.name}"
        yield from figure(label, [worst.ratio], WORST_ROW if targets and bound else None)
