"""Rewrite the tables of docs/performance.md and the README's chart from the runs saved in bench/results."""

import re
from pathlib import Path

import chart
from report import TARGETS, Figure, Run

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


def figure_table(runs: list[Run]) -> str:
    columns = [{figure.label: figure for figure in run.figures()} for run in runs]
    labels = {label: figure for column in sorted(columns, key=len, reverse=True) for label, figure in column.items()}
    rows = [[label, figure.target, *(cell(column.get(label)) for column in columns)] for label, figure in labels.items()]
    return table([["", "target", *map(title, runs)], *rows])


def loss_table(runs: list[Run], ratio: str) -> str:
    rows = []
    for run in runs:
        measured = [(getattr(r, ratio), r) for r in run.rows() if getattr(r, ratio) and r.platform != "opencl"]
        losses = [
            f"{r.group}/{r.name}{' (driver alone)' * (r.device == 'cuda-driver')} {value:.2f}"
            + (f" ({r.share_of_limit:.0%})" if r.share_of_limit else "")
            for value, r in sorted(measured, key=lambda pair: pair[0])
            if round(value, 2) < 1
        ]
        if measured:
            rows.append([title(run), f"{len(measured) - len(losses)} of {len(measured)}", ", ".join(losses) or "none"])
    return table([["", "level or ahead", "behind: ratio (share of the limit)"], *rows])


def machine_table(runs: list[Run]) -> str:
    rows = [[title(run), (m := run.machine).model, m.peers, f"{m.rounds} of {m.turn * 1000:g} ms" if m.rounds else ""] for run in runs]
    return table([["run", "hardware", "peers", "turns"], *rows])


def main() -> None:
    runs = [Run.load(path.read_text().splitlines()) for path in (ROOT / "bench/results").glob("*.jsonl")]
    runs.sort(key=lambda run: (run.machine.device != "cpu", run.machine.label, run.machine.threads))
    tables = {
        "cpu": figure_table([run for run in runs if run.machine.device == "cpu"]),
        "gpu": figure_table([run for run in runs if run.machine.device != "cpu"]),
        "losses": loss_table(runs, "ratio"),
        "go-losses": loss_table(runs, "go_ratio"),
        "machines": machine_table(runs),
    }
    page = ROOT / "docs/performance.md"
    marked = r"(<!-- make publish: (\S+) -->\n).*?(<!-- end -->)"
    page.write_text(re.sub(marked, lambda m: f"{m[1]}\n{tables[m[2]]}\n{m[3]}", page.read_text(), flags=re.DOTALL))
    bars = {title(run): {figure.label: figure.value for figure in run.figures()} for run in runs if run.machine.threads == 1}
    groups = [group for group in TARGETS["cpu"] if any(group in figures for figures in bars.values())]
    (ROOT / "docs/speed.svg").write_text(chart.draw(groups, bars))


if __name__ == "__main__":
    main()
