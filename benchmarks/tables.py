"""The tables and the plot of docs/performance.md, from timed rows."""

import pandas as pd
from matplotlib.figure import Figure

from raterstan.io.cells import format_markdown

FITTING_STAGES = ["check", "search", "warm_up", "fit", "diagnostics"]
STAGES = ["import", "read", *FITTING_STAGES, "dic", "loo", "ppp"]
STAGES += ["tables", "report", "save", "load", "score"]
TOTALS = ["rows", "converged", "ess", "fitting", "after", "command_fit", "command_score", "peak_mb"]


def write_tables(rows_by_part, output_directory):
    frames, tables = {part: pd.DataFrame(rows) for part, rows in rows_by_part.items()}, {}
    for part, rows in frames.items():
        if part == "peers":
            tables |= _tabulate_peers(rows, output_directory)
        elif part == "compiling":
            tables[part] = rows.set_index("model")[["seconds", "peak_mb"]]
        else:
            tables |= _tabulate_cases(part, rows, frames.get("sizes"))
    text = "".join(f"## {name}\n\n{_format_table(table)}\n\n" for name, table in tables.items())
    (output_directory / "tables.md").write_text(text)
    print(text)


def _format_table(table):
    numbers = table.select_dtypes("number")
    return format_markdown(table.assign(**{n: x.map(_format_number) for n, x in numbers.items()}))


def _format_number(value):
    if pd.isna(value):
        return ""
    return f"{value:.2g}" if value < 10 else f"{value:,.0f}"


def _tabulate_cases(part, rows, size_rows):
    """`cost` is the time per row of data and gradient (or fit), relative to the baseline size."""
    rows = rows.reindex(columns=rows.columns.union([*STAGES, *TOTALS]))
    rows["fitting"], columns = rows[FITTING_STAGES].sum(axis=1), TOTALS
    if size_rows is not None and part in {"sizes", "designs"}:
        baseline = size_rows.query("design == 'usual'").set_index(["family", "method"])
        baseline_cost = (baseline["unit_seconds"] / baseline["rows"]).rename("baseline_cost")
        rows, columns = rows.join(baseline_cost, ["family", "method"]), [*TOTALS, "cost"]
        rows["cost"] = rows["unit_seconds"] / rows["rows"] / rows["baseline_cost"]
    rows = rows.set_index(["model", "method", "design"])
    tables = {part: rows[columns], f"{part}, by stage": rows[STAGES]}
    if part == "variants":
        tables["variants, the slowest"] = rows.groupby(["family", "method"], sort=False).agg(
            variants=("converged", "size"),
            converged=("converged", "sum"),
            **{name: (name, "max") for name in TOTALS[3:] if name != "after"},
        )
    return tables


def _tabulate_peers(rows, output_directory):
    tables = {}
    if "sampler" in rows:
        table = rows.dropna(subset="sampler").set_index(["comparison", "sampler"])
        table["per_second"] = table["ess"] / (table["setup"] + table["sampling"])
        table["sampling_only"] = table["ess"] / table["sampling"]
        baseline = table.xs("raterstan", level="sampler")
        for name, rate in {"ratio": "per_second", "ratio_sampling_only": "sampling_only"}.items():
            table[name] = table[rate].rdiv(baseline[rate], level="comparison")
        tables["samplers"] = table[["ess", "apart", "per_second", "ratio", "ratio_sampling_only"]]
        _plot_rates(table["per_second"]).savefig(output_directory / "speed.png", dpi=110)
    if "peer" in rows:
        table = rows.dropna(subset="peer").set_index(["task", "peer"])[
            ["raterstan_seconds", "peer_seconds"]
        ]
        tables["point estimates"] = table.assign(
            ratio=table["peer_seconds"] / table["raterstan_seconds"]
        )
    return tables


def _plot_rates(rates):
    rates = rates.unstack("sampler", sort=False).drop(columns="nutpie", errors="ignore")
    figure = Figure(figsize=(7.5, 0.5 * len(rates) + 1.4), layout="constrained")
    axes = figure.subplots()
    styles = [("o", "#0b5394"), ("s", "#b45f06"), ("D", "#38761d"), ("^", "#666666")]
    for (sampler, rate), (marker, color) in zip(rates.items(), styles, strict=False):
        axes.plot(rate, rate.index, marker, color=color, markersize=9, label=sampler)
    axes.set(xscale="log", ylim=(len(rates) - 0.5, -0.5))
    axes.set_xlabel("Smallest effective sample size per CPU second (higher is faster)")
    axes.xaxis.set_major_formatter("{x:g}")
    axes.grid(color="#dddddd")
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside upper center", ncols=4, frameon=False)
    return figure
