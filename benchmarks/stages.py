"""Time each stage of one analysis through the API. speed.py runs this in a new process."""

import json
import sys
import warnings
from contextlib import ExitStack, contextmanager
from pathlib import Path

from timing import StageTimer

SAMPLING_STAGES = ["search", "warm_up", "fit"]
POSTPROCESSING_STAGES = ["diagnostics", "dic", "loo", "ppp", "tables", "report"]


@contextmanager
def instrument_fit(timer, model):
    """Time the steps of `model.fit`. Its remaining time is that of sampling or optimization."""
    from unittest.mock import patch

    from raterstan.backend.chains import ChainRunner
    from raterstan.inference import mcmc, sampling

    with ExitStack() as stack:
        for owner, name, stage in [
            (type(model), "prepare", "check"),
            (mcmc, "get_toolchain", "toolchain"),
            (model.estimators["mcmc"].program_class, "initialize_chains", "search"),
            (ChainRunner, "find_modes", "search"),
            (sampling, "estimate_dense_metric", "warm_up"),
            (sampling, "run_warmup", "warm_up"),
            (sampling, "assess_convergence", "diagnostics"),
            (mcmc, "_compute_derived_draws", "diagnostics"),
        ]:
            timed_function = timer.measure_stage(stage)(getattr(owner, name))
            stack.enter_context(patch.object(owner, name, timed_function))
        yield


def time_stages(directory, model_name, table_options, **options):
    """Analyze the files that `Case.write_files` wrote. `options` are those of `fit`."""
    timer, directory = StageTimer(), Path(directory)
    with timer.measure_stage("import"):
        import raterstan as rs

        model, read = rs.model(model_name), rs.read
    with timer.measure_stage("read"):
        data = read(directory / "data.csv")
        options |= {name: read(directory / f"{name}.csv") for name in table_options}
    with instrument_fit(timer, model), timer.measure_stage("fit"):
        fit = model.fit(data, progress=False, **options)
    state = fit.state
    steps = {"dic": fit.dic, "loo": fit.loo, "ppp": fit.ppp} if state.has_draws else {}
    steps |= {
        "tables": lambda: [fit.table(name) for name in fit.tables()],
        "report": lambda: fit.report(directory / "report.html"),
        "save": lambda: fit.save(directory / "fit.nc"),
        "load": lambda: rs.load(directory / "fit.nc"),
    }
    if state.data.sizes.get("traits") != 1:
        steps["score"] = lambda: fit.score(read(directory / "new.csv"))
    for stage, step in steps.items():
        with timer.measure_stage(stage):
            step()
    seconds = timer.wall_seconds
    row = {"rows": len(data), "converged": fit.converged, **seconds}
    if not state.has_draws:
        return row | {"unit_seconds": seconds["fit"]}
    sampling_seconds = sum(seconds[stage] for stage in SAMPLING_STAGES)
    return row | {
        "ess": state.posterior.convergence.min_bulk_ess,
        "draws": state.posterior.convergence.draw_count,
        "unit_seconds": timer.cpu_seconds["fit"] / state.posterior.statistics["n_leapfrog"].sum(),
        "after": sum(seconds[stage] for stage in POSTPROCESSING_STAGES) / sampling_seconds,
    }


if __name__ == "__main__":
    with warnings.catch_warnings(action="ignore"):
        print(json.dumps(time_stages(**json.loads(sys.argv[1]))))
