"""Time the models of examples/models against PyTorch and ONNX Runtime, in alternating runs.

    go test -C examples/models -c -o ../../build/models.test
    python3 bench/models.py build/models.test --threads 2
    python3 bench/models.py build/models.test --device cuda,opencl --random

A call starts with tokens or pixels on the host, and ends with embeddings or logits there, all in float32.
Every side's result is checked against PyTorch's before it is timed.
"""

import argparse
import os
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import report
from compare import opened
from programs import Program
from server import Failure, Message, Server
from turns import Clock, Side

LONG_CALL = 0.2  # seconds, as in serve_test.go
TITLES = {"minilm": "MiniLM", "resnet": "ResNet-18"}
TARGETS = {"ONNX Runtime": 1.15}
H100_GOALS = {("minilm", 1): 0.2}  # ms


def ask(server: Server, **request: Any) -> Message:
    server.send(**request)
    reply = server.receive()
    if "error" in reply:
        raise Failure(reply["error"])
    return reply


def time_peer(call: Callable[[], Any], calls: int) -> float:
    """Return the seconds for one call. A short one is warmed up first, since another side has had the caches."""
    start = time.perf_counter()
    call()
    if (first := time.perf_counter() - start) > LONG_CALL and calls == 1:
        return first
    for _ in range(calls // 2):
        call()
    start = time.perf_counter()
    for _ in range(calls):
        call()
    return (time.perf_counter() - start) / calls


def compare(name: str, servers: list[Server], folder: Path, options: argparse.Namespace) -> bool:
    """Print a model's rows, and return whether every side ran and was right."""
    import numpy as np

    import model_peers

    peer = model_peers.MODELS[name](folder, "cpu" if options.device == "cpu" or options.peers_on_cpu else "cuda", options)
    for server in servers:
        server.send(model=name, weights=str(peer.weights))
    failures = {server.name: server.receive().get("error", "") for server in servers}
    right = True
    for batch in options.batch:
        x = peer.input(batch)
        np.save(folder / "input.npy", x)
        ways = {side: [partial(way, x) for way in each] for side, each in peer.ways.items()}
        results = {side: [way() for way in each] for side, each in ways.items()}
        sides = {side: Side([partial(time_peer, way) for way in each], "python") for side, each in ways.items()}
        for server in servers:
            try:
                results[server.name] = [np.array(ask(server, input=str(folder / "input.npy"))["output"])]
                sides[server.name] = Side([server.time])
            except Failure as failure:
                print(f"{name} on {server.name}: {failures[server.name] or failure}")
                right = False
        Clock(options.rounds, options.turn, options.threads).race(list(sides.values()))

        for label, side in sides.items():
            error = np.max([np.abs(got.ravel() - results["PyTorch"][0].ravel()) for got in results[label]])
            fault = side.error or ("" if error <= peer.tolerance else "WRONG")
            seconds = side.seconds or np.nan
            ratios = [] if label in ways else [f"{(sides[other].seconds or np.nan) / seconds:.2f}× {other}" for other in ways]
            print(f"{name} batch {batch:<3} {label:<13}{1e3 * seconds:9.3f} ms  off by {error:.0e}", *ratios, fault, sep="  ", flush=True)
            right &= not fault
        if right:
            times = {label: 1e3 * (side.seconds or np.nan) for label, side in sides.items()}
            goal = H100_GOALS.get((name, batch)) if options.device.startswith("cuda") else None
            peer_times = {label: times[label] for label in ways}
            program = Program("models", f"{TITLES[name]}, batch {batch}", "ms", times[servers[0].name], peer_times, TARGETS, goal)
            report.save(program, options.json)
    return right


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("binary", type=os.path.abspath, help="from go test -c in examples/models")
    parser.add_argument("--device", default="cpu", help="cpu (the default), or GPUs with commas: PyTorch then uses CUDA")
    parser.add_argument("--peers-on-cpu", action="store_true", help="keep PyTorch on the CPU, as for an OpenCL device that is one")
    parser.add_argument("--compile", action="store_true", help="time torch.compile too, with CUDA graphs on a GPU")
    parser.add_argument("--random", action="store_true", help="give every side the same random weights, and download nothing")
    parser.add_argument("--model", nargs="+", choices=["minilm", "resnet"], default=["minilm", "resnet"])
    parser.add_argument("--batch", nargs="+", type=int, default=[1, 32], help="sentences or images in a call (default: 1 32)")
    parser.add_argument("--tokens", type=int, default=32, help="tokens in a sentence (default: 32)")
    parser.add_argument("--threads", type=int, default=1, help="CPU threads for every side (default: 1)")
    parser.add_argument("--rounds", type=int, default=5, help="turns for each side (default: 5)")
    parser.add_argument("--turn", type=float, default=0.05, help="the least seconds in a turn (default: 0.05)")
    parser.add_argument("--patience", type=float, default=120, help="the seconds to wait for Tenon's answer (default: 120)")
    report.add_json_option(parser)
    return parser.parse_args()


def main() -> int:
    options = parse_options()
    devices, threads = options.device.split(","), {"GOMAXPROCS": str(options.threads)}
    servers = [Server(d, [options.binary, "-serve", d], threads if d == "cpu" else {}, options.patience) for d in devices]
    if options.threads > 1:  # two spinning OpenMP threads that share a core cost a time slice at every barrier
        os.environ.setdefault("OMP_PROC_BIND", "true")
        os.environ.setdefault("OMP_PLACES", "cores")
    import peers  # after the lines above, and while the devices open

    peers.configure(options.threads)
    servers = opened(servers)
    print(f"{peers.versions()}; CPU threads: {options.threads}")
    with tempfile.TemporaryDirectory() as folder:
        right = [compare(name, servers, Path(folder), options) for name in options.model]
    return int(len(servers) < len(devices) or not all(right))


if __name__ == "__main__":
    sys.exit(main())
