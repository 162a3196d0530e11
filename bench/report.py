"""The results of compare.py, and how they stand against Tenon's targets. Given saved results, it prints them."""

import argparse
import json
import sys
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, fields, replace
from statistics import geometric_mean, median
from typing import TextIO, get_args

from programs import Program

CUDA_DRIVER = "cuda-driver"
PLATFORMS = {"cuda": "CUDA", "opencl": "OpenCL"}
LARGE = "large"  # the group of the product that only many threads run

# The fastest peer's time over Tenon's, as the geometric mean of a group's rows.
# Those of single ops leave torch.compile out. Those of layers at real sizes count every peer, and model-gemm's is for the driver alone.
TARGETS = {
    "cpu": {"slice": 1.5, "movement": 2.5, "elementwise": 2, "reduce": 1.6, "matmul": 1.1, "conv": 1, "attention": 1.2},
    "cuda": {"slice": 1.55, "movement": 1.9, "elementwise": 1.15, "reduce": 1.3, "matmul": 1, "conv": 1, "attention": 0.7},
}
LAYER_TARGETS = {"model-gemm": 0.97, "model-attention": 1, "model-conv": 0.9, "matrix-units": 1.1, "general": 1.5}
MATMUL_WITHOUT_CUBLASLT = 0.55
WORST_ROW, WORST_LAYER = 0.9, 0.75
MEMORY_BOUND = ("slice", "movement", "elementwise", "reduce")  # on a GPU, the targets for the worst row and OpenCL cover only these
SHARE_OF_COPY = 0.9
SHARE_OF_PEAK = 0.85
SHARE_OF_CUDA = 0.85
PEAK = "float32 FMA peak, GFLOP/s"

HEADING = (
    f"{'row':46}{'Tenon µs':>10}{'GB/s':>8}{'GFLOP/s':>9}"
    f"{'PyTorch µs':>12}{'compiled µs':>13}{'NumPy µs':>10}{'ratio':>7}{'of limit':>9}{'Go ratio':>9}  kernel"
)


@dataclass
class Machine:
    label: str
    model: str
    device: str
    threads: int
    peers: str
    rounds: int
    turn: float


@dataclass
class Figure:
    """A measured value, with its target if it has one."""

    label: str
    value: float
    at_least: float | None = None
    at_most: float | None = None
    note: str = ""

    @property
    def missed(self) -> bool:
        return self.at_least is not None and self.value < self.at_least or self.at_most is not None and self.value > self.at_most

    @property
    def target(self) -> str:
        return f"≥ {self.at_least:.3g}" if self.at_least is not None else f"≤ {self.at_most:.3g}" if self.at_most is not None else ""

    def __str__(self) -> str:
        verdict = f"  target {self.target} {'MISSED' if self.missed else 'met'}" if self.target else ""
        return f"{self.label:56}{self.value:10.2f}{verdict}  {self.note}".rstrip()


@dataclass
class Result:
    """One row on one device. Times are medians, for one call."""

    device: str
    threads: int
    group: str
    name: str
    op: str
    dtype: str
    kernel: str
    bytes: int
    flops: int
    long_rows: bool
    seconds: float | None
    copy_seconds: float | None  # for as many bytes
    peak: float | None  # FLOP/s
    peer_seconds: dict[str, float]  # PyTorch, torch.compile and NumPy
    go_seconds: dict[str, float]
    faults: dict[str, str]  # of peers
    error: str
    skipped: bool

    @property
    def platform(self) -> str:
        return self.device.partition(":")[0]

    def over_tenon(self, seconds: float | None) -> float | None:
        return seconds / self.seconds if seconds and self.seconds else None

    @property
    def ratio(self) -> float | None:
        return self.over_tenon(min(self.peer_seconds.values(), default=None))

    @property
    def eager_ratio(self) -> float | None:
        return self.over_tenon(min((seconds for peer, seconds in self.peer_seconds.items() if peer != "compiled"), default=None))

    @property
    def go_ratio(self) -> float | None:
        return self.over_tenon(min(self.go_seconds.values(), default=None))

    @property
    def share_of_limit(self) -> float | None:
        """The time to move the row's bytes or to do its arithmetic, whichever is longer, over Tenon's."""
        if self.flops and not self.peak:
            return None
        return self.over_tenon(max(self.copy_seconds or 0, self.flops / (self.peak or 1)))

    def __str__(self) -> str:
        label = f"{self.device}/{self.group}/{self.name}".ljust(46)
        if not self.seconds:
            return label + (self.error if self.skipped else f"FAILED: {self.error}")
        torch, compiled, numpy = (self.peer_seconds.get(peer, 0) * 1e6 for peer in ("torch", "compiled", "numpy"))
        columns = [
            (self.seconds * 1e6, 10, ".1f"),
            (self.bytes / self.seconds / 1e9, 8, ".1f"),
            (self.flops / self.seconds / 1e9, 9, ".1f"),
            (torch, 12, ".1f"),
            (compiled, 13, ".1f"),
            (numpy, 10, ".1f"),
            (self.ratio, 7, ".2f"),
            (self.share_of_limit, 9, ".0%"),
            (self.go_ratio, 9, ".2f"),
        ]
        cells = ((format(value, style) if value else "-").rjust(width) for value, width, style in columns)
        return f"{label}{''.join(cells)}  {self.kernel}" + "".join(f"\n    {peer}: {fault}" for peer, fault in self.faults.items())


Record = Machine | Result | Program | Figure


def add_json_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", type=argparse.FileType("a"), help="a file to add the results to, for report.py and publish.py")


def save(record: Record, file: TextIO | None) -> None:
    if file:
        derived = {"ratio": record.ratio} if isinstance(record, Result) else {}
        line = json.dumps({"kind": type(record).__name__} | asdict(record) | derived, ensure_ascii=False)
        print(json.dumps(json.loads(line, parse_float=lambda text: float(f"{float(text):.4g}"))), file=file, flush=True)


def announce(program: Program, file: TextIO | None) -> None:
    print(program, flush=True)
    save(program, file)


class Run:
    """What was measured on one device at one thread count. Each record is saved as it comes."""

    def __init__(self, machine: Machine, file: TextIO | None = None) -> None:
        self.machine, self.file = machine, file
        self.results: list[Result] = []
        self.programs: list[Program] = []
        self.others: list[Figure] = []
        save(machine, file)

    def add(self, record: Result | Program | Figure) -> None:
        match record:
            case Result():
                self.results.append(record)
            case Program():
                self.programs.append(record)
            case Figure():
                self.others.append(record)
        save(record, self.file)

    @staticmethod
    def load(lines: Iterable[str]) -> "Run":
        """Read a file that compare.py has added to, once or more."""
        kinds = {kind.__name__: kind for kind in get_args(Record)}
        records = [
            kinds[saved["kind"]](**{f.name: saved[f.name] for f in fields(kinds[saved["kind"]]) if f.name in saved})
            for saved in map(json.loads, lines)
        ]
        run = Run(next(record for record in records if isinstance(record, Machine)))
        for record in records:
            if not isinstance(record, Machine):
                run.add(record)
        return run

    def rows(self) -> list[Result]:
        """Return the results. A GPU's peak is the FMA loop's in float32, and else the most that any side reached in that dtype."""
        peaks = {"float32": max((figure.value * 1e9 for figure in self.others if figure.label == PEAK), default=0)}
        for r in self.results:
            if r.flops and r.seconds:
                peaks[r.dtype] = max(peaks.get(r.dtype, 0), r.flops / min([r.seconds, *r.peer_seconds.values()]))
        return [r if r.peak or not r.flops else replace(r, peak=peaks.get(r.dtype)) for r in self.results]

    def layer_figures(self) -> list[Figure]:
        return [figure for rows in by_device(self.rows()) if rows[0].platform != "opencl" for figure in summarize_layers(rows)]

    def op_figures(self) -> list[Figure]:
        rows = [r for r in self.rows() if r.group not in LAYER_TARGETS]
        return [*(figure for each in by_device(rows) for figure in summarize_ops(each, rows)), *limits(rows), *self.others]

    def figures(self) -> list[Figure]:
        return self.layer_figures() + self.op_figures()


def by_device(rows: list[Result]) -> list[list[Result]]:
    return [[r for r in rows if r.device == device] for device in dict.fromkeys(r.device for r in rows)]


def mean(label: str, values: list[float | None], target: float | None = None) -> Iterator[Figure]:
    """Yield the geometric mean of the values that were measured, if any were."""
    if measured := [value for value in values if value]:
        note = f"only {len(measured)} of {len(values)} rows" if len(measured) < len(values) else ""
        yield Figure(label, geometric_mean(measured), target, note=note)


def least(label: str, values: dict[str, float | None], target: float | None) -> Iterator[Figure]:
    if measured := [(value, name) for name, value in values.items() if value]:
        yield Figure(label, min(measured)[0], target, note=min(measured)[1])


def summarize_layers(rows: list[Result]) -> Iterator[Figure]:
    """Yield the figures of one device's groups at real sizes."""
    for group, target in LAYER_TARGETS.items():
        ratios = {r.name: r.ratio for r in rows if r.group == group}
        if group == "model-gemm" and rows[0].platform != CUDA_DRIVER:
            yield from mean(f"{group} with cuBLASLt", [*ratios.values()])
        else:
            yield from mean(group, [*ratios.values()], target)
            yield from least(f"{group}, the worst row", ratios, WORST_LAYER)


def summarize_ops(rows: list[Result], everywhere: list[Result]) -> Iterator[Figure]:
    """Yield the figures of one device's other groups."""
    platform = rows[0].platform
    targets, on_cuda = TARGETS.get(platform, {}), {(r.group, r.name): r.seconds for r in everywhere if r.platform == "cuda"}
    where = " on OpenCL" if platform == "opencl" else ""
    present = dict.fromkeys(r.group for r in rows)
    for group in [group for group in TARGETS["cpu"] | present if group in present]:
        members = [r for r in rows if r.group == group]
        ratios = [r.eager_ratio for r in members]
        if group == LARGE:
            yield from mean("MatMul 4096³", ratios, 1)
        elif platform == CUDA_DRIVER:
            yield from mean(f"{group} with the driver alone", ratios, MATMUL_WITHOUT_CUBLASLT)
        elif platform == "opencl" and on_cuda:
            shares = [r.over_tenon(on_cuda.get((r.group, r.name))) for r in members]
            yield from mean(f"{group} on OpenCL, share of CUDA", shares, SHARE_OF_CUDA if group in MEMORY_BOUND else None)
        else:
            if any("compiled" in r.peer_seconds for r in members):
                yield from mean(group + where, [r.ratio for r in members])
            yield from mean(f"{group}{where}, against eager peers", ratios, targets.get(group))
            yield from mean("its Slice rows alone" + where, [r.eager_ratio for r in members if r.op == "Slice"], targets.get(group))
    if not targets:
        return
    bound = {f"{r.group}/{r.name}": r for r in rows if r.group != LARGE and (platform == "cpu" or r.group in MEMORY_BOUND)}
    yield from least("the worst row against eager peers", {name: r.eager_ratio for name, r in bound.items()}, WORST_ROW)
    yield from mean("long rows, share of a plain copy", [r.over_tenon(r.copy_seconds) for r in rows if r.long_rows], SHARE_OF_COPY)
    if platform == "cpu":
        square = [r.share_of_limit for r in rows if (r.group, r.name, r.threads) == ("matmul", "square-float32", 1)]
        yield from mean("square float32 MatMul, share of the FMA peak", square, SHARE_OF_PEAK)
    yield from mean("against the best Go library", [r.go_ratio for r in rows if r.go_seconds])
    yield from least("the worst row against a Go library", {f"{r.group}/{r.name}": r.go_ratio for r in rows}, 1)


def limits(rows: list[Result]) -> Iterator[Figure]:
    if rates := [r.bytes / r.copy_seconds / 1e9 for r in rows if r.copy_seconds]:
        yield Figure("a plain copy in the median row, GB/s", median(rates))
    if peaks := [r.peak / 1e9 for r in rows if r.peak and r.dtype == "float32" and r.platform == "cpu"]:
        yield Figure(PEAK, max(peaks))


if __name__ == "__main__":
    for path in sys.argv[1:]:
        with open(path) as saved:
            loaded = Run.load(saved)
        print(loaded.machine, HEADING, *loaded.rows(), "", *loaded.figures(), *loaded.programs, "", sep="\n")
