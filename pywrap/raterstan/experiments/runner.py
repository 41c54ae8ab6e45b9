"""Running a study's replications on local processes or on a Dask cluster."""

import json
from collections.abc import Generator, Mapping
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any, NamedTuple

from raterstan.experiments.condition import Condition
from raterstan.experiments.replication import Record, build_failure_record, run_replication
from raterstan.experiments.results import StudyResult
from raterstan.utils.concurrency import get_core_count
from raterstan.utils.errors import DataError
from raterstan.utils.files import PathLike, write_text
from raterstan.utils.progress import Progress
from raterstan.utils.validation import validate_count


class _Task(NamedTuple):
    file_name: str
    condition: Condition
    seed: int


def run_study(
    conditions: Mapping[str, Condition],
    replications: int,
    *,
    out: PathLike,
    seed: int = 0,
    workers: int | None = None,
    client: Any = None,
    progress: bool = True,
) -> StudyResult:
    """Run a simulation study, or resume one.

    Parameters
    ----------
    conditions : dict of Condition
        The conditions, by name.
    replications : int
        The number of replications of each condition. The first n do not depend on the total.
    out : str or path-like
        The directory in which each finished replication is saved. A saved replication is not run
        again, unless it failed.
    seed : int, default 0
        With the condition and the replication's number, it determines each replication's seed.
    workers : int, optional
        The number of local processes; by default one per core.
    client : distributed.Client or str, optional
        A Dask client or a scheduler's address, to use in place of local processes.
    progress : bool, default True
        Whether to show progress on standard error.

    Returns
    -------
    StudyResult
        All the replications. An error in one of them is recorded there, and not raised.

    Raises
    ------
    DataError
        If an argument or a condition's `plan` is invalid, or the cluster cannot be reached.

    Examples
    --------
    >>> import tempfile
    >>> import raterstan as rs
    >>> conditions = {f"{n} raters": rs.Condition(rs.CCT(), {"raters": n}) for n in [5, 14]}
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     result = rs.run_study(conditions, 2, out=directory, workers=1, progress=False)
    >>> result.counts()["converged"].to_dict()
    {'5 raters': 2, '14 raters': 2}
    """
    workers = get_core_count() if workers is None else workers
    validate_count("replications", replications, 1)
    validate_count("seed", seed, 0)
    validate_count("workers", workers, 1)
    if not isinstance(conditions, Mapping) or not conditions:
        raise DataError("conditions must be a non-empty dictionary of Condition objects by name.")
    keys = {name: condition.compute_key(seed) for name, condition in conditions.items()}
    for condition in conditions.values():  # an invalid plan raises once, not in every replication
        condition.model.simulate(seed=0, **condition.plan)
    (directory := Path(out)).mkdir(parents=True, exist_ok=True)
    numbers = range(1, replications + 1)
    # Ordered by replication, so that an interrupted study has results for every condition
    file_names = {(name, n): f"{key}-{n}.json" for n in numbers for name, key in keys.items()}
    records = {x: record for x in file_names.values() if (record := _read_record(directory / x))}
    tasks = {  # by file, so that identical conditions run once
        file_name: _Task(file_name, conditions[name], conditions[name].derive_seed(seed, n))
        for (name, n), file_name in file_names.items()
        if file_name not in records
    }.values()
    results = _run_on_cluster([*tasks], client) if client else _run_locally([*tasks], workers)
    with (
        Progress(progress and bool(tasks)).create_bar("Replications", len(tasks)) as bar,
        closing(results),
    ):
        for file_name, record in results:
            write_text(directory / file_name, json.dumps(record))
            records[file_name] = record
            bar.update()
    return StudyResult({(name, n): records[file_names[name, n]] for name in keys for n in numbers})


def _read_record(path: Path) -> Record | None:
    """Return the saved record, or None if it is missing, damaged or of a failure."""
    try:
        record = json.loads(path.read_text(encoding="utf-8"))
    except FileNotFoundError, json.JSONDecodeError:
        return None
    return None if record["status"] == "failed" else record


def _run_task(task: _Task) -> tuple[str, Record]:
    return task.file_name, run_replication(task.condition, task.seed)


def _run_locally(tasks: list[_Task], workers: int) -> Generator[tuple[str, Record]]:
    from joblib import Parallel, delayed

    pool = Parallel(min(workers, len(tasks) or 1), return_as="generator_unordered", batch_size=1)
    yield from pool(map(delayed(_run_task), tasks))


def _run_on_cluster(tasks: list[_Task], client: Any) -> Generator[tuple[str, Record]]:
    """Run the tasks on Dask, whose scheduler reassigns those of a worker that terminates."""
    try:
        from distributed import Client, as_completed
    except ImportError:
        raise DataError("A cluster requires Dask. Install raterstan's 'cluster' extra.") from None
    with ExitStack() as stack:
        if isinstance(client, str):
            try:
                client = stack.enter_context(Client(client, timeout=10))
            except (OSError, ValueError) as error:
                message = f"Cannot connect to a Dask scheduler at {client}: {error}"
                raise DataError(message) from error
        futures = dict(zip(client.map(_run_task, tasks, pure=False), tasks, strict=True))
        stack.callback(client.cancel, list(futures))
        for future in as_completed(futures):
            if future.status == "finished":
                yield future.result()
            else:
                task = futures[future]
                yield task.file_name, build_failure_record(task.seed, future.exception())
