"""Compare the decoder of examples/models with llama.cpp, on the same GGUF files.

    pip install llama-cpp-python    # which compiles llama.cpp for this CPU; a portable build is many times slower
    go build -C examples/models -o ../../build/ ./generate
    python3 bench/decoder.py build/generate model.gguf --threads 1 2
    python3 bench/decoder.py build/generate model.gguf --perplexity text.txt
    TENON_CUBLASLT=off python3 bench/decoder.py build/generate 8B-Q4_K_M.gguf --device cuda --recorded H100 --threads 4

Speeds are tokens a second as llama-bench counts them: for a prompt of 512, and for decoding from an empty cache.
The sides take turns, and their medians are compared. llama.cpp has the faster of its two kinds of attention.
"""

import argparse
import json
import math
import os
import statistics
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import report
from decoder_figures import BATCH, CPU_TARGETS, H100_GOALS, PEERS
from programs import Program

Speeds = dict[str, float]  # tokens a second, for each kind of work


def run(command: list[str], threads: int) -> tuple[str, int]:
    """Return a command's output, and its peak resident bytes."""
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=os.environ | {"GOMAXPROCS": str(threads)}) as process:
        assert process.stdout
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{command[0]} failed")
    return output, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def llama_speeds(model: Path, threads: int, tokens: int) -> Speeds:
    import decoder_peer

    return decoder_peer.speeds(model, threads, tokens)


def compare_speeds(command: list[str], model: Path, threads: int, options: argparse.Namespace) -> None:
    command = [*command, "-bench", "-n", str(options.tokens)]
    goals = H100_GOALS if options.recorded == "H100" else {}
    ours: list[Speeds] = []
    theirs: list[Speeds] = []
    resident = 0
    with ProcessPoolExecutor(1) as peer:  # in a process of its own, or Tenon's would inherit its peak memory
        for _ in range(options.rounds):
            output, peak = run(command, threads)
            ours.append(json.loads(output))
            resident = max(resident, peak)
            if (model.stem, BATCH) in goals:
                ours[-1][BATCH] = json.loads(run([*command, "-sequences", "16"], threads)[0])["decode"]
            if not options.recorded:
                theirs.append(peer.submit(llama_speeds, model, threads, options.tokens).result())
    for work in ours[0]:
        key = model.stem, work
        peers = PEERS[options.recorded].get(key, {}) if options.recorded else {"llama.cpp": statistics.median(s[work] for s in theirs)}
        targets = {"llama.cpp": CPU_TARGETS[work]} if options.device == "cpu" else {}
        name, speed = f"{model.stem.replace('-', ' ')}, {work}", statistics.median(speeds[work] for speeds in ours)
        report.announce(Program("decoders", name, "tokens/s", speed, peers, targets, goals.get(key)), options.json)
    print(f"{model.name}  threads {threads}  resident: the file and {(resident - model.stat().st_size) / 2**20:.0f} MiB", flush=True)


def compare_perplexity(command: list[str], model: Path, threads: int, text: str) -> None:
    """Cut the text into pieces of about 512 tokens, and compare the geometric means of their perplexities."""
    import decoder_peer

    size = 2000
    pieces = [text[at : at + size] for at in range(0, max(len(text) - size, 0) + 1, size)]
    llama = statistics.geometric_mean(math.exp(decoder_peer.loss(model, threads, piece)) for piece in pieces)
    for precision in ("int8", "exact"):
        output, _ = run([*command, "-precision", precision, "-perplexity", "--", *pieces], threads)
        tenon = statistics.geometric_mean(map(float, output.split()))
        print(f"{model.name}  {precision:<5}  Tenon {tenon:.3f}  llama.cpp {llama:.3f}  {tenon / llama - 1:+.2%}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("binary", type=os.path.abspath, help="examples/models/generate, built")
    parser.add_argument("models", nargs="+", type=Path, help="GGUF files; for speeds they need no vocabulary")
    parser.add_argument("--threads", nargs="+", type=int, default=[1], help="CPU threads for both sides (default: 1)")
    parser.add_argument("--rounds", type=int, default=3, help="turns for each side (default: 3)")
    parser.add_argument("--tokens", type=int, default=128, help="tokens to decode (default: 128)")
    parser.add_argument("--perplexity", type=Path, metavar="TEXT", help="compare the perplexities of this file, and not the speeds")
    parser.add_argument("--device", default="cpu", help="Tenon's device; a GPU needs --recorded (default: cpu)")
    parser.add_argument("--recorded", choices=PEERS, help="do not run llama.cpp, but use the peers' figures from this machine")
    report.add_json_option(parser)
    options = parser.parse_args()
    if options.device != "cpu" and not options.recorded:
        parser.error("llama.cpp is run only on the CPU, so a GPU needs --recorded")
    for model in options.models:
        command = [options.binary, "-device", options.device, "-weights", str(model)]
        for threads in options.threads:
            if options.perplexity:
                compare_perplexity(command, model, threads, options.perplexity.read_text())
            else:
                compare_speeds(command, model, threads, options)


if __name__ == "__main__":
    main()
