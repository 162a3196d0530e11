"""Time Tenon against PyTorch and NumPy, in alternating runs, and compare the medians with the targets.

    go test -c -o build/bench.test ./bench
    python3 bench/compare.py build/bench.test --device cpu --threads 2
    python3 bench/compare.py build/bench.test --device cuda,opencl --group slice,movement
    TENON_CUBLASLT=off python3 bench/compare.py build/bench.test --device cuda --group matmul

The binary holds the lists of workloads, so it and the scripts here are all that another machine needs.
With a thread for every core, run nothing else: PyTorch then waits milliseconds a call for the thread that is displaced.
"""

import argparse
import json
import math
import os
import re
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import report

Message = dict[str, Any]
Timer = Callable[[int], float]  # from a number of calls to the seconds for one


class Tenon:
    """The benchmark binary, serving one device."""

    def __init__(self, device: str, options: argparse.Namespace) -> None:
        self.device = device
        command = [os.path.abspath(options.binary), "-serve", device, "-workloads", options.workloads]
        threads = {"GOMAXPROCS": str(options.threads)} if device == "cpu" else {}
        self.process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=os.environ | threads
        )

    def send(self, **request: Any) -> None:
        assert self.process.stdin
        print(json.dumps(request), file=self.process.stdin, flush=True)

    def receive(self) -> Message:
        assert self.process.stdout
        line = self.process.stdout.readline()
        if not line:
            sys.exit(f"the benchmark binary for {self.device} has stopped")
        reply: Message = json.loads(line)
        return reply

    def time(self, calls: int, plain_copy: bool = False) -> float:
        self.send(calls=calls, plain_copy=plain_copy)
        reply = self.receive()
        if "error" in reply:
            sys.exit(f"{self.device}: {reply['error']}")
        return float(reply["seconds"])


def settle(options: argparse.Namespace) -> None:
    """Wait until the last side's threads have stopped spinning: OpenMP's go on for milliseconds, Tenon's for less."""
    nap = 0.012  # some kernels count CPU time in ticks of 10 ms
    for _ in range(50 if options.threads > 1 else 0):
        used = time.process_time()
        time.sleep(nap)
        if time.process_time() - used < nap / 4:
            return


def medians(sides: dict[str, list[Timer]], options: argparse.Namespace) -> dict[str, float]:
    """Time each side's fastest timer, in turns."""
    turns = {}
    for name, timers in sides.items():
        trials = []
        for timer in timers:
            settle(options)
            seconds = timer(1)
            if seconds < options.turn / 4:  # one short call is mostly the wait for the device
                seconds = timer(math.ceil(options.turn / 4 / seconds))
            trials.append(seconds)
        best = min(trials)
        turns[name] = partial(timers[trials.index(best)], math.ceil(options.turn / best))
    times: dict[str, list[float]] = {name: [] for name in sides}
    for _ in range(options.rounds):
        for name, turn in turns.items():
            settle(options)
            times[name].append(turn())
    return {name: statistics.median(values) for name, values in times.items()}


def measure(workload: Message, servers: list[Tenon], options: argparse.Namespace) -> list[report.Result]:
    import peers

    for server in servers:
        server.send(prepare=workload)
    replies = {server: server.receive() for server in servers}
    sides: dict[str, list[Timer]] = {}
    for server, reply in replies.items():
        if "error" not in reply:
            sides[server.device] = [server.time]
            if reply.get("long_rows"):
                sides[f"{server.device} copy"] = [partial(server.time, plain_copy=True)]
    formulations = peers.prepare(workload) if sides else {}
    sides |= {name: [each.time for each in peer] for name, peer in formulations.items()}
    seconds = medians(sides, options)
    return [
        report.Result(
            device=server.device,
            threads=options.threads,
            group=workload["group"],
            name=workload["name"],
            op=workload["op"],
            kernel=reply.get("kernel", ""),
            bytes=reply.get("bytes", 0),
            flops=reply.get("flops", 0),
            seconds=seconds.get(server.device),
            copy_seconds=seconds.get(f"{server.device} copy"),
            peer_seconds={name: seconds[name] for name in formulations},
            error=reply.get("error", ""),
            skipped=reply.get("skipped", False),
        )
        for server, reply in replies.items()
    ]


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("binary", help="from go test -c ./bench")
    parser.add_argument("--device", default="cpu", help="devices that run the same rows, with commas (default: cpu)")
    parser.add_argument("--workloads", default="standard", help="standard (the default), irregular, or a file")
    parser.add_argument("--group", default="", help="groups, with commas (default: all)")
    parser.add_argument("--row", default="", help="a regular expression that a row's name must contain")
    parser.add_argument("--threads", type=int, default=1, help="CPU threads for every side (default: 1)")
    parser.add_argument("--rounds", type=int, default=5, help="turns for each side (default: 5)")
    parser.add_argument("--turn", type=float, default=0.01, help="the least seconds in a turn (default: 0.01)")
    parser.add_argument("--json", type=argparse.FileType("w"), help="a file for the results, one to a line")
    return parser.parse_args()


def main() -> int:
    options = parse_options()
    servers = [Tenon(device, options) for device in options.device.split(",")]
    os.environ["OPENBLAS_NUM_THREADS"] = str(options.threads)
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "22")  # spin for 2²² cycles after a call, not for 0.1 s
    if options.threads > 1:  # two spinning OpenMP threads that share a core cost a time slice at every barrier
        os.environ.setdefault("OMP_PROC_BIND", "true")
        os.environ.setdefault("OMP_PLACES", "cores")
    import peers  # after the lines above, and while the devices open

    peers.configure(options.threads)
    greetings = [server.receive() for server in servers]
    workloads = greetings[0].get("workloads", [])
    if any(greeting.get("workloads", []) != workloads for greeting in greetings):
        sys.exit("a GPU and a CPU run different rows: compare them one at a time")
    for server, greeting in zip(servers, greetings, strict=True):
        print(f"{server.device}: {greeting.get('model', 'unknown model')}")
    print(f"{peers.versions()}; CPU threads: {options.threads}\n\n{report.HEADING}")

    results: list[report.Result] = []
    for workload in workloads:
        in_group = not options.group or workload["group"] in options.group.split(",")
        if in_group and re.search(options.row, workload["name"]):
            for result in measure(workload, servers, options):
                results.append(result)
                print(result, flush=True)
                if options.json:
                    print(result.to_json(), file=options.json, flush=True)
    if not results:
        sys.exit("no row matches")
    print("", *report.summarize(results), sep="\n")
    return int(any(result.error and not result.skipped for result in results))


if __name__ == "__main__":
    sys.exit(main())
