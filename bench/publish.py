"""Rewrite the tables of docs/performance.md and the README's chart from the runs saved in bench/results."""

import re
from collections.abc import Callable
from pathlib import Path

import chart
from report import CUDA_DRIVER, LAYER_TARGETS, Figure, Result, Run

ROOT = Path(__file__).resolve().parent.parent


def title(run: Run) -> str:
    label, threads = run.machine.label, run.machine.threads
    return f"{label}, {threads} thread{'s' * (threads > 1)}" if run.machine.device == "cpu" else label


def table(rows: list[list[str]]) -> str:
    return "".join(f"|{'|'.join(row)}|\n" for row in [rows[0], ["---"] * len(rows[0]), *rows[1:]])


def cell(figure: Figure | None) -> str:
    if not figure:
        return ""
    value = figure.value
    text = f"{value:,.0f}" if abs(value) >= 20 or re.search("allocations|goroutines", figure.label) else f"{value:.2f}"
    return (f"**{text}**" if figure.missed else text) + (f" ({figure.note})" if figure.note else "")


def figure_table(runs: list[Run], figures: Callable[[Run], list[Figure]]) -> str:
    columns = {title(run): {figure.label: figure for figure in figures(run)} for run in runs if figures(run)}
    labels = {label: figure for column in sorted(columns.values(), key=len, reverse=True) for label, figure in column.items()}
    rows = [[label, figure.target, *(cell(column.get(label)) for column in columns.values())] for label, figure in labels.items()]
    return table([["", "target", *columns], *rows])


def program_table(runs: list[Run], group: str) -> str:
    rows = [[title(run), *program.cells("**{}**")] for run in runs for program in run.programs if program.group == group]
    return table([["run", "work", "Tenon", "against", "target"], *rows])


def layers(run: Run) -> list[Result]:
    """Return the rows that the layers' targets count."""
    devices = {"model-gemm": [CUDA_DRIVER]}
    return [r for r in run.rows() if r.group in LAYER_TARGETS and r.ratio and r.platform in devices.get(r.group, ["cpu", "cuda"])]


def described(r: Result, ratio: float) -> str:
    return f"{ratio:.2f}" + (f" ({r.share_of_limit:.0%})" if r.share_of_limit else "")


def layer_table(runs: list[Run]) -> str:
    rows = [
        [group, title(run), ", ".join(cells)]
        for group in LAYER_TARGETS
        for run in runs
        if (cells := [f"{r.name} {described(r, r.ratio or 0)}" for r in layers(run) if r.group == group])
    ]
    return table([["group", "run", "each row's ratio (share of the limit)"], *rows])


def loss_table(runs: list[Run], ratio: str) -> str:
    rows = []
    for run in runs:
        ops = [r for r in run.rows() if r.group not in LAYER_TARGETS and r.platform != "opencl"]
        measured = [(getattr(r, ratio), r) for r in ops if getattr(r, ratio)]
        losses = [
            f"{r.group}/{r.name}{' (driver alone)' * (r.device == CUDA_DRIVER)} {described(r, value)}"
            for value, r in sorted(measured, key=lambda pair: pair[0])
            if round(value, 2) < 1
        ]
        if measured:
            rows.append([title(run), f"{len(measured) - len(losses)} of {len(measured)}", ", ".join(losses) or "none"])
    return table([["run", "level or ahead", "behind: ratio (share of the limit)"], *rows])


def bars(run: Run) -> chart.Bars:
    whole = {p.name: p.best_peer_ratio for p in run.programs if p.group != "plans" and p.best_peer_ratio}
    return whole | {figure.label: figure.value for figure in run.layer_figures() if figure.label in LAYER_TARGETS or figure.value < 1}


def machine_table(runs: list[Run]) -> str:
    rows = [[title(run), (m := run.machine).model, m.peers, f"{m.rounds} of {m.turn * 1000:g} ms" if m.rounds else ""] for run in runs]
    return table([["run", "hardware", "peers", "turns"], *rows])


def main() -> None:
    runs = [Run.load(path.read_text().splitlines()) for path in (ROOT / "bench/results").glob("*.jsonl")]
    runs.sort(key=lambda run: (run.machine.device == "cpu", run.machine.label, run.machine.threads))
    cpus, gpus = [run for run in runs if run.machine.device == "cpu"], [run for run in runs if run.machine.device != "cpu"]
    tables = {group: program_table(runs, group) for group in ("decoders", "models", "plans")} | {
        "layers": figure_table(runs, Run.layer_figures),
        "layer-rows": layer_table(runs),
        "cpu": figure_table(cpus, Run.op_figures),
        "gpu": figure_table(gpus, Run.op_figures),
        "losses": loss_table(runs, "ratio"),
        "go-losses": loss_table(runs, "go_ratio"),
        "machines": machine_table(runs),
    }
    page = ROOT / "docs/performance.md"
    marked = r"(<!-- make publish: (\S+) -->\n).*?(<!-- end -->)"
    page.write_text(re.sub(marked, lambda m: f"{m[1]}\n{tables[m[2]]}\n{m[3]}", page.read_text(), flags=re.DOTALL))
    charted = [gpus, [run for run in cpus if run.machine.threads > 1]]
    (ROOT / "docs/speed.svg").write_text(chart.draw([{title(run): bars(run) for run in column} for column in charted]))


if __name__ == "__main__":
    main()
