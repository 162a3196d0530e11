"""The targets that are no row's: small calls, start-up and memory. Each is measured by a program beside the benchmark binary."""

import json
import os
import re
import statistics
import subprocess
import sys
from collections.abc import Callable, Iterator
from functools import partial

import report
from report import Figure
from server import ALL_CORES, Failure, Server


def output(binary: str, program: str, *arguments: str, **settings: str) -> subprocess.CompletedProcess[str]:
    command = [os.path.join(os.path.dirname(binary), program), *arguments]
    return subprocess.run(command, capture_output=True, text=True, check=True, timeout=120, env=os.environ | settings, preexec_fn=ALL_CORES)


def benchmarks(binary: str, program: str, pattern: str, length: str) -> dict[str, dict[str, float]]:
    """Run Go benchmarks, and return each one's values by their units."""
    text = output(binary, program, "-test.run", "^$", "-test.bench", pattern, "-test.benchtime", length).stdout
    lines = [line.split() for line in text.splitlines() if re.match(r"Benchmark\S+\s+\d+\s", line)]
    return {re.sub(r"^Benchmark\w+/|-\d+$", "", words[0]): dict(zip(words[3::2], map(float, words[2::2]))) for words in lines}


def small_calls(binary: str) -> Iterator[Figure]:
    timings = json.loads(output(binary, "smallcalls", "-json", "-time", "500ms").stdout)
    yardstick = timings["gorgonia Add/reuse"]["seconds"]
    yield Figure("gorgonia's Add with reuse, ns", yardstick * 1e9)
    for op in ("Add", "Slice"):
        into, new = timings[f"{op}/into"], timings[f"{op}/new"]
        yield Figure(f"{op} with Into, ns", into["seconds"] * 1e9)
        yield Figure(f"{op} with Into, share of gorgonia's time", into["seconds"] / yardstick, at_most=1 / 3)
        yield Figure(f"{op} with Into, allocations", into["allocations"], at_most=0)
        yield Figure(f"{op} and Release, ns", new["seconds"] * 1e9)
        yield Figure(f"{op} and Release, allocations", new["allocations"], at_most=1)


def start_up(binary: str) -> Iterator[Figure]:
    runs = [output(binary, "startup", GODEBUG="inittrace=1") for _ in range(9)]
    package = r"init (?!runtime )\S+ @\S+ ms, ([\d.]+) ms clock"  # every Go program starts the runtime
    times = [sum(map(float, re.findall(package, run.stderr))) for run in runs]
    yield Figure("importing ops, ms", statistics.median(times), at_most=2)
    yield Figure("importing ops, goroutines and libraries", sum(json.loads(runs[0].stdout).values()), at_most=0)


def extra_memory(binary: str) -> Iterator[Figure]:
    unfolded = {"Conv2D": "an im2col buffer", "Attention": "its scores"}
    for op, values in benchmarks(binary, binary, "ExtraMemory", "1x").items():
        yield Figure(f"{op}'s extra memory, % of {unfolded[op]}", 100 * values["extra-B"] / values["unfolded-B"])


def launches(binary: str) -> Iterator[Figure]:
    for platform, values in benchmarks(binary, "platform.test", "Launch", "300ms").items():
        bare = values.get("ns/cuLaunchKernel")
        if bare:
            yield Figure("a bare cuLaunchKernel, µs", bare / 1000)
        for op in ("Add", "Slice"):
            yield Figure(f"{op} with Into on {report.PLATFORMS[platform]}, µs", values[f"ns/{op}"] / 1000)
            if bare:
                yield Figure(f"{op} with Into, µs over a bare launch", (values[f"ns/{op}"] - bare) / 1000, at_most=1)


def opencl_peak(server: Server) -> Iterator[Figure]:
    server.send(prepare={"op": "Copy", "inputs": [{"dtype": "float32", "shape": [16]}]})
    server.receive()
    seconds = min(server.time(4, limit="peak") for _ in range(3))
    yield Figure(report.PEAK, server.amount / seconds / 1e9)


def figures(binary: str, servers: list[Server]) -> Iterator[Figure]:
    probes: list[Callable[[], Iterator[Figure]]] = [partial(opencl_peak, s) for s in servers if s.name.startswith("opencl")]
    on_cpu = servers[0].name == "cpu"
    probes += [partial(probe, binary) for probe in ((small_calls, start_up, extra_memory) if on_cpu else (launches,))]
    for probe in probes:
        try:
            yield from probe()
        except (OSError, subprocess.SubprocessError, Failure, KeyError, ValueError) as failure:
            print(f"not measured: {failure!r}", file=sys.stderr)
