"""Times Tenon's plans against PyTorch's fused Adam and against torch.compile, in turns.

    go test -c -o bench.test ./bench
    python bench/plan_peers.py ./bench.test --device cuda

The formulas are those of plan_test.go. A ratio above 1 means that the plan is the faster.
"""

import argparse
import math
import re
import statistics
import subprocess
import time
from collections.abc import Callable
from functools import partial

import torch

import report
from programs import EAGER, Program

Call = Callable[[], object]

SMALL_KERNELS = 200  # as in graph_test.go


def vectors(count: int, length: int, device: str) -> list[torch.Tensor]:
    return [0.5 + torch.rand(length, device=device) for _ in range(count)]


def adam(length: int, device: str) -> list[Call]:
    """Call the kernel of Adam(fused=True) itself, which leaves out the optimizer's time in Python."""
    p, g, m, v = ([x] for x in vectors(4, length, device))
    step = [torch.tensor(10.0, device=device)]
    update = partial(torch._fused_adam_, lr=1e-3, beta1=0.9, beta2=0.999, weight_decay=0, eps=1e-8, amsgrad=False, maximize=False)
    return [lambda: update(p, g, m, v, [], step)]


def normal(x: torch.Tensor) -> torch.Tensor:
    return (torch.erf(x * math.sqrt(0.5)) + 1) * 0.5


def prices(spot: torch.Tensor, strike: torch.Tensor, years: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    spread = torch.sqrt(years) * 0.3
    d1 = (torch.log(spot / strike) + years * (0.02 + 0.3 * 0.3 / 2)) / spread
    present = torch.exp(years * -0.02) * strike
    call = normal(d1) * spot - normal(d1 - spread) * present
    return call, call - spot + present


def store_prices(spot: torch.Tensor, strike: torch.Tensor, years: torch.Tensor, call: torch.Tensor, put: torch.Tensor) -> None:
    for destination, result in zip((call, put), prices(spot, strike, years)):
        destination.copy_(result)


def black_scholes(length: int, device: str) -> list[Call]:
    """Give both forms, since new results are faster on some devices and reused ones on others."""
    x = vectors(5, length, device)
    new, reused = torch.compile(prices, dynamic=False), torch.compile(store_prices, dynamic=False)
    return [lambda: new(*x[:3]), lambda: reused(*x)]


ROWS: list[tuple[str, str, int, Callable[[int, str], list[Call]]]] = [
    ("Adam/200", "an Adam step on 200 floats", 200, adam),
    ("Adam/20M", "an Adam step on 20 million", 20_000_000, adam),
    ("BlackScholes/100k", "Black-Scholes, 24 ops on 100,000", 100_000, black_scholes),
    ("BlackScholes/20M", "Black-Scholes on 20 million", 20_000_000, black_scholes),
]


def time_peer(call: Call, device: str, length: float) -> float:
    """Return the seconds for one call, from the first batch that takes at least length."""
    call()
    calls = 1
    while True:
        finish(device)
        start = time.perf_counter()
        for _ in range(calls):
            call()
        finish(device)
        if (elapsed := time.perf_counter() - start) >= length:
            return elapsed / calls
        calls *= 2


def finish(device: str) -> None:
    if device == "cuda":
        torch.cuda.synchronize()


def time_tenon(options: argparse.Namespace, benchmark: str, *parts: str) -> dict[str, float]:
    """Return the seconds for each part of a benchmark, by the end of its name."""
    pattern = "/".join(f"^{part}$" for part in [benchmark, options.device, *parts])
    command = [options.binary, "-test.run=^$", f"-test.bench={pattern}", f"-test.cpu={options.threads}", f"-test.benchtime={options.turn}s"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    times = {way: float(ns) / 1e9 for way, ns in re.findall(r"/([a-z]+)(?:-\d+)?\s+\d+\s+([\d.]+) ns/op", done.stdout)}
    if done.returncode or not times:
        raise SystemExit(f"{pattern} did not run on {options.device}:\n{done.stdout}{done.stderr}")
    return times


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("binary", help="the test binary of package bench")
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--turn", type=float, default=0.3, help="the least seconds of one timing")
    report.add_json_option(parser)
    options = parser.parse_args()
    torch.set_num_threads(options.threads)
    print(f"{options.device}, {options.threads} threads, PyTorch {torch.__version__}")
    for row, name, length, make in ROWS:
        calls, rounds = make(length, options.device), []
        for _ in range(options.rounds):
            peer = min(time_peer(call, options.device, options.turn) for call in calls)
            rounds.append(time_tenon(options, "BenchmarkPlans", *row.split("/")) | {"peer": peer})
        eager, plan, peer = (1e6 * statistics.median(times[way] for times in rounds) for way in ("eager", "plan", "peer"))
        targets = {"PyTorch": 1.0} | ({EAGER: 3.0} if make is adam else {})
        report.announce(Program("plans", name, "µs", plan, {"PyTorch": peer, EAGER: eager}, targets), options.json)
    if options.device == "cuda":
        each = {way: 1e6 * seconds / SMALL_KERNELS for way, seconds in time_tenon(options, "BenchmarkSmallKernels").items()}
        report.announce(Program("plans", "each of 200 small kernels", "µs", each["plan"], {EAGER: each["eager"]}, goal=1.3), options.json)
    making = time_tenon(options, "BenchmarkPlanNew", "apart", "new")["new"]
    report.announce(Program("plans", "`plan.New` on 500 ops", "ms", 1e3 * making, goal=20), options.json)


if __name__ == "__main__":
    main()
