"""Estimating on a Ray cluster, with the counting code of `robomdp.estimate`.

A worker reads its files itself if it finds them at the same paths. Otherwise this machine reads
them and sends the rows.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, chdir, closing, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple, Unpack

from robomdp.errors import ConfigError
from robomdp.estimation.counting.counter import add_up, count_batches, read_batches
from robomdp.estimation.counting.partial_counts import PartialCounts
from robomdp.estimation.data import PreparedData, open_dataset, prepare_data
from robomdp.estimation.discretize.clusters import Clusters
from robomdp.estimation.discretize.discretizer import Discretizer
from robomdp.estimation.discretize.history import Batch
from robomdp.estimation.model import EstimatedModel
from robomdp.estimation.options import EstimateOptions
from robomdp.estimation.signatures import EstimateKeywords, TransitionSource, lists_options
from robomdp.logs.dataset import Dataset
from robomdp.logs.sources.log_dataset import LogDataset
from robomdp.workers.cluster import Cluster


@lists_options
def estimate_on_ray(
    source: TransitionSource, address: str, **keywords: Unpack[EstimateKeywords]
) -> EstimatedModel:
    """Like `robomdp.estimate`, with the counting spread over a Ray cluster.

    Args:
        source: Anything that `estimate` takes.
        address: "auto", or the head node's HOST:PORT.
        **keywords: The options of `estimate`.

    Returns:
        The model that `estimate` gives, up to rounding.
    """
    data = prepare_data(source, keywords)
    if data.options.smooth:
        raise ConfigError("Smoothing runs on this machine. Leave out --ray, or --smooth.")
    with closing(Cluster(address)) as cluster:
        discretizer = data.discretizer()
        parts = _count_on_cluster(cluster, data, discretizer)
        counts, discretizer = add_up(parts, data.dataset, discretizer)
    return EstimatedModel(counts, discretizer, data.provenance(), data.user_functions)


@dataclass(frozen=True)
class _FileTask:
    """Read some files, and count one of `n_shares` parts of their rows."""

    paths: Sequence[Path]
    versions: list[tuple[int, int]] | None  # of those files, on the machine that made the task
    folder: Path  # to which the paths may be relative
    logs: LogDataset | None  # opened already, so that a log that grows gives everyone the same rows
    options: EstimateOptions
    labels: dict[str, list[str]]
    share: int = 0
    n_shares: int = 1

    def open(self) -> Dataset:
        dataset = self.logs or open_dataset(self.paths, self.options)
        dataset.labels = {name: list(texts) for name, texts in self.labels.items()}
        return dataset

    def batches(self, dataset: Dataset, discretizer: Discretizer) -> Iterator[Batch]:
        for rows, past in read_batches(dataset, discretizer):
            if self.n_shares == 1:
                yield Batch(rows, past)
                continue
            # By the rows themselves, since machines might cut the files into different batches.
            is_ours = (rows.episode + rows.step) % self.n_shares == self.share
            if is_ours.any():
                yield Batch(rows[is_ours], None if past is None else past[is_ours])


class _FileCounts(NamedTuple):
    counts: PartialCounts | None
    labels: dict[str, list[str]]
    left_out: Counter[str]


def _count_on_cluster(
    cluster: Cluster, data: PreparedData, discretizer: Discretizer
) -> Iterator[PartialCounts]:
    """Like a local pass over the data, this updates the data set's `labels` and `left_out`."""
    tasks = _file_tasks(data, discretizer, cluster.cores)
    if not tasks:
        yield from _send_rows(cluster, discretizer, read_batches(data.dataset, discretizer))
        return
    left_out: Counter[str] = Counter()
    results = cluster.map(partial(_count_files, discretizer), tasks)
    for task, result in zip(tasks, results, strict=True):
        if result is None:
            dataset = task.open()
            parts = _send_rows(cluster, discretizer, task.batches(dataset, discretizer))
            result = _FileCounts(PartialCounts.merge(parts), dataset.labels, dataset.left_out)
        if result.counts:
            yield result.counts
        if task.share == 0:  # the other shares read the same files
            left_out += result.left_out
            data.dataset.labels = result.labels
    data.dataset.left_out = left_out


def _file_tasks(data: PreparedData, discretizer: Discretizer, cores: int) -> list[_FileTask]:
    """No tasks for data in memory, or with user functions, which may not run on other machines."""
    dataset = data.dataset
    items = (
        [log.path for log in dataset.logs]
        if isinstance(dataset, LogDataset)
        else data.files.new_items
    )
    paths = [item for item in items if isinstance(item, Path) and item.is_file()]
    if data.user_functions or dataset.alignment_notes or len(paths) < len(items):
        return []

    def task(paths: list[Path], logs: LogDataset | None = None) -> _FileTask:
        return _FileTask(paths, _versions(paths), Path.cwd(), logs, data.options, dataset.labels)

    if not isinstance(dataset, LogDataset):
        # Texts are numbered in the order in which they are read, so their files stay together.
        tasks = [task(paths)] if dataset.labels else [task([path]) for path in paths]
    elif _are_independent(dataset, discretizer) and not data.options.robot:
        tasks = [
            task([path], LogDataset([log], {}, None))
            for path, log in zip(paths, dataset.logs, strict=True)
        ]
    else:
        tasks = [task(paths, dataset)]
    # Finding the nearest cluster costs more than reading, so spare cores read the same files.
    n_shares = max(1, cores // len(tasks)) if isinstance(discretizer.states, Clusters) else 1
    return [
        replace(task, share=share, n_shares=n_shares) for task in tasks for share in range(n_shares)
    ]


def _are_independent(logs: LogDataset, discretizer: Discretizer) -> bool:
    """Whether each file can be read alone: none repeats another, or needs it for its history."""
    distinct = logs.distinct
    has_split_episodes = distinct.episodes["start"].any()
    return not (distinct.left_out or distinct.notes or (discretizer.history and has_split_episodes))


def _versions(paths: Sequence[Path]) -> list[tuple[int, int]] | None:
    """Each file's size and modification time, or None if one cannot be read."""
    try:
        for path in paths:
            path.open("rb").close()
        return [(status.st_size, status.st_mtime_ns) for status in map(Path.stat, paths)]
    except OSError:
        return None


def _send_rows(
    cluster: Cluster, discretizer: Discretizer, batches: Iterator[Batch]
) -> Iterator[PartialCounts]:
    for parts in cluster.map(partial(_count_rows, discretizer), batches):
        yield from parts


def _count_rows(discretizer: Discretizer, batch: Batch) -> list[PartialCounts]:
    """Runs on a worker."""
    return list(count_batches(discretizer, [batch]))


def _count_files(discretizer: Discretizer, task: _FileTask) -> _FileCounts | None:
    """Runs on a worker. Returns None if the files there are missing, or are other files."""
    with ExitStack() as stack:
        with suppress(OSError):  # absolute paths may work all the same
            stack.enter_context(chdir(task.folder))
        if task.versions is None or _versions(task.paths) != task.versions:
            return None
        dataset = task.open()
        parts = count_batches(discretizer, task.batches(dataset, discretizer))
        return _FileCounts(PartialCounts.merge(parts), dataset.labels, dataset.left_out)
