"""Time Tenon against its peers and the machine's limits, in alternating runs, and compare the medians with the targets.

make compare builds all that this needs and runs it. make bench-pack does so for a machine without Go:

    python3 compare.py bench.test --device cpu --threads 2 --compile --go-peers --also
    python3 compare.py bench.test --device cuda,cuda-driver,opencl --compile --go-peers --also

The device cuda-driver is CUDA without cuBLASLt, and runs only the groups matmul and model-gemm.
With a thread for every core, run nothing else: PyTorch then waits milliseconds a call for the thread that is displaced.
"""

import argparse
import os
import re
import sys
from collections.abc import Iterator
from functools import partial

import also
import report
from server import Message, Server
from turns import Clock, Side

MANY_THREADS = 16
LARGE_PRODUCT = {
    "on": "cpu", "group": report.LARGE, "name": "square-4096", "op": "MatMul", "inputs": [{"dtype": "float32", "shape": [4096, 4096]}] * 2,
}  # fmt: skip


def start_tenon(device: str, options: argparse.Namespace) -> Server:
    settings = {"cpu": {"GOMAXPROCS": str(options.threads)}, report.CUDA_DRIVER: {"TENON_CUBLASLT": "off"}}.get(device, {})
    command = [options.binary, "-serve", "cuda" if device == report.CUDA_DRIVER else device, "-workloads", options.workloads]
    return Server(device, command, settings, options.patience)


def python_peers(workload: Message, with_compiler: bool) -> dict[str, Side]:
    import peers

    try:
        return {name: Side([each.time for each in ways], "python") for name, ways in peers.prepare(workload, with_compiler).items()}
    except Exception as failure:
        return {"torch": Side([], error=f"{failure}"[:200])}


def go_peers(server: Server) -> dict[str, Side]:
    reply = server.receive()
    faults = reply.get("faults", {}) | ({server.name: reply["error"]} if "error" in reply else {})
    return {name: Side([], error=fault) for name, fault in faults.items()} | {
        name: Side([partial(server.time, peer=name, way=way) for way in range(count)], "go")
        for name, count in reply.get("ways", {}).items()
    }


def rate(server: Server, limit: str, calls: int, rates: list[float]) -> float:
    """Time a limit, and note the bytes or the arithmetic that it gets through in a second."""
    seconds = server.time(calls, limit=limit)
    rates.append(server.amount / seconds)
    return seconds


def measure(workload: Message, servers: list[Server], go: Server | None, clock: Clock, with_compiler: bool) -> Iterator[report.Result]:
    for server in servers + ([go] if go else []):
        server.send(prepare=workload)
    python = python_peers(workload, with_compiler)
    replies = {server: server.receive() for server in servers}
    others = go_peers(go) if go else {}
    ready = [server for server in servers if "error" not in replies[server]]
    tenon = {s: Side([s.time] + ([partial(s.time, limit="channels-last")] if replies[s].get("two_layouts") else [])) for s in ready}
    # Several platforms on one card have the same limits. A Slice of long rows is held to its own platform's copy.
    copies = {s: Side([partial(s.time, limit="copy")]) for s in ready if s is ready[0] or replies[s].get("long_rows")}
    peaks: list[float] = []
    spins = [Side([partial(rate, s, "peak", rates=peaks)]) for s in ready if replies[s].get("flops") and s.name == "cpu"]
    if ready:
        clock.race([side for side in (*tenon.values(), *copies.values(), *spins, *python.values(), *others.values()) if side.timers])
    for server, reply in replies.items():
        side = tenon.get(server) or Side([], error=reply["error"])
        yield report.Result(
            device=server.name,
            threads=clock.threads,
            group=workload["group"],
            name=workload["name"],
            op=workload["op"],
            dtype=workload["inputs"][0]["dtype"],
            kernel=reply.get("kernel", ""),
            bytes=reply.get("bytes", 0),
            flops=reply.get("flops", 0),
            long_rows=reply.get("long_rows", False),
            seconds=side.seconds,
            copy_seconds=(copies.get(server) or copies[ready[0]]).seconds if ready else None,
            peak=max(peaks, default=None),
            peer_seconds={name: peer.seconds for name, peer in python.items() if peer.seconds},
            go_seconds={name: peer.seconds for name, peer in others.items() if peer.seconds},
            faults={name: peer.error for name, peer in (python | others).items() if peer.error},
            error=side.error,
            skipped=reply.get("skipped", False),
        )


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("binary", type=os.path.abspath, help="from go test -c ./bench")
    parser.add_argument("--device", default="cpu", help="devices that run the same rows, with commas (default: cpu)")
    parser.add_argument("--workloads", default="standard", help="standard (the default), irregular, or a file")
    parser.add_argument("--group", default="", help="groups, with commas (default: all)")
    parser.add_argument("--row", default="", help="a regular expression that a row's name must contain")
    parser.add_argument("--skip", default="$^", help="a regular expression for the device/group/name of rows to leave out")
    parser.add_argument("--threads", type=int, default=1, help="CPU threads for every side (default: 1)")
    parser.add_argument("--rounds", type=int, default=5, help="turns for each side (default: 5)")
    parser.add_argument("--turn", type=float, default=0.01, help="the least seconds in a turn (default: 0.01)")
    parser.add_argument("--patience", type=float, default=300, help="seconds before a silent program is started again (default: 300)")
    parser.add_argument("--compile", action="store_true", help="time torch.compile too, which takes seconds to compile each row")
    parser.add_argument("--go-peers", action="store_true", help="time the Go libraries too, by the program gopeers beside the binary")
    parser.add_argument("--also", action="store_true", help="measure small calls, start-up and memory, by the programs beside the binary")
    parser.add_argument("--label", default="", help="the machine's name in tables (default: the device's model)")
    report.add_json_option(parser)
    return parser.parse_args()


def wanted(workload: Message, device: str, options: argparse.Namespace) -> bool:
    group, name = workload["group"], workload["name"]
    return bool(
        (not options.group or group in options.group.split(","))
        and re.search(options.row, name)
        and not re.search(options.skip, f"{device}/{group}/{name}")
        and (device != report.CUDA_DRIVER or group in ("matmul", "model-gemm"))
    )


def opened(servers: list[Server]) -> list[Server]:
    for server in servers:
        greeting = server.greet()
        print(f"{server.name}: {greeting.get('error') or greeting.get('model', 'unknown model')}")
    return [server for server in servers if "error" not in server.greeting]


def main() -> int:
    options = parse_options()
    folder, devices = os.path.dirname(options.binary), options.device.split(",")
    servers = [start_tenon(device, options) for device in devices]
    threads = {"GOMAXPROCS": str(options.threads)}
    go = [Server("gopeers", [os.path.join(folder, "gopeers")], threads, options.patience)] if options.go_peers else []
    os.environ["OPENBLAS_NUM_THREADS"] = str(options.threads)
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "22")  # spin for 2²² cycles after a call, not for 0.1 s
    if options.threads > 1:  # two spinning OpenMP threads that share a core cost a time slice at every barrier
        os.environ.setdefault("OMP_PROC_BIND", "true")
        os.environ.setdefault("OMP_PLACES", "cores")
    import peers  # after the lines above, and while the devices open

    peers.configure(options.threads)
    servers, go = opened(servers), opened(go)
    if not servers:
        sys.exit("no device opens")
    workloads, model = servers[0].greeting.get("workloads", []), servers[0].greeting.get("model", "")
    if any(server.greeting.get("workloads", []) != workloads for server in servers):
        sys.exit("a GPU and a CPU run different rows: compare them one at a time")
    if devices == ["cpu"] and options.threads >= MANY_THREADS and options.workloads == "standard":
        workloads = [*workloads, LARGE_PRODUCT]
    versions = ", ".join([peers.versions(), *(server.greeting["model"] for server in go)])
    machine = report.Machine(options.label or model, model, devices[0], options.threads, versions, options.rounds, options.turn)
    run = report.Run(machine, options.json)
    print(f"{peers.versions()}; CPU threads: {options.threads}\n\n{report.HEADING}")

    clock = Clock(options.rounds, options.turn, options.threads)
    for workload in workloads:
        if taking := [server for server in servers if wanted(workload, server.name, options)]:
            for result in measure(workload, taking, go[0] if go and workload is not LARGE_PRODUCT else None, clock, options.compile):
                run.add(result)
                print(result, flush=True)
    for figure in also.figures(options.binary, servers) if options.also else []:
        run.add(figure)
    if not run.results and not run.others:
        sys.exit("no row matches")
    print("", *run.figures(), sep="\n")
    return int(len(servers) < len(devices) or any(result.error and not result.skipped for result in run.results))


if __name__ == "__main__":
    sys.exit(main())
