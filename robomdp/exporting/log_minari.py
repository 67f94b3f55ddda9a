"""A log as a Minari data set, written by Minari's own storage."""

import os
import re
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from itertools import chain, islice, pairwise
from pathlib import Path
from typing import Any

import numpy as np
from gymnasium import spaces

from robomdp.errors import ConfigError, FileError
from robomdp.exporting.exported_log import ExportedLog
from robomdp.logs.flatten import entry_names
from robomdp.logs.transitions import UNKNOWN_SEED, Transitions

_MINARI_ID = re.compile(r"([-\w][-\w/]*[-\w]/)?[-\w]+-v\d+")
_EPISODES_PER_WRITE = 64
_OVERHEAD_BYTES_PER_EPISODE = 1 << 16  # more than HDF5 spends on its groups, trees and attributes


def _dataset_id(out: Path) -> str:
    """Inside Minari's own folder, the path must be a valid id, or `minari list` fails."""
    root = Path(os.environ.get("MINARI_DATASETS_PATH", "~/.minari/datasets")).expanduser().resolve()
    if not out.is_relative_to(root):
        name = re.sub(r"[^-\w]", "_", out.name)
        return name if _MINARI_ID.fullmatch(name) else f"{name}-v0"
    name = out.relative_to(root).as_posix()
    if not _MINARI_ID.fullmatch(name):
        raise ConfigError(
            f"'{name}' is not a Minari id, which it must be in {root}. Name it like lab/walk-v0."
        )
    return name


def write_minari(folder: Path, log: ExportedLog) -> str:
    """Fill `folder`, and return the recipe. An observation holds `log.state_names`."""
    name = _dataset_id(log.destination.resolve())
    try:
        import minari
        from minari.dataset.minari_storage import MinariStorage
    except ImportError as error:
        raise FileError("Minari is not installed. Run: pip install 'minari[hdf5,arrow]'") from error

    meaning = log.header.meaning
    state_shape = () if log.state_names == ["state"] else (len(log.state_names),)
    action_shape = () if meaning.finite_actions else (len(meaning.action_names),)
    episodes = chain.from_iterable(_episodes(log))
    buffers_to_write = (_buffer(episode, log, state_shape) for episode in episodes)
    storage = None
    while buffers := list(islice(buffers_to_write, _EPISODES_PER_WRITE)):
        _require_disk_space(folder, buffers)
        if not storage:
            first = buffers[0]
            action_space: spaces.Space = spaces.Discrete(len(meaning.action_names))
            if not meaning.finite_actions:
                action_space = _box(first.actions)
            storage = MinariStorage.new(folder / "data", _box(first.observations), action_space)
        storage.update_episodes(buffers)
    assert storage
    storage.update_metadata(
        {
            "dataset_id": name,
            "minari_version": minari.__version__,
            "algorithm_name": log.header.policy,
            "dataset_size": storage.get_size(),
            "observation_names": log.state_names,
            "action_names": list(meaning.action_names),
            "robomdp_header": log.header.model_dump_json(),
        }
    )
    return log.recipe(entry_names("state", state_shape), entry_names("action", action_shape))


def _require_disk_space(folder: Path, buffers: list[Any]) -> None:
    """Raise the `OSError` now, since HDF5 crashes the process when one of its writes fails."""
    data_bytes = sum(
        buffer.observations.nbytes + buffer.actions.nbytes + 2 * buffer.rewards.nbytes
        for buffer in buffers
    )
    with tempfile.TemporaryFile(dir=folder) as probe:
        probe.seek(sum(file.stat().st_size for file in folder.glob("data/*")))
        probe.write(bytes(2 * data_bytes + _OVERHEAD_BYTES_PER_EPISODE * len(buffers)))


def _episodes(log: ExportedLog) -> Iterator[list[Transitions]]:
    """The episodes that each batch completes, and last those that the log leaves unfinished."""
    unfinished: dict[int, list[Transitions]] = defaultdict(list)
    for batch in log.batches():
        batch = batch[np.argsort(batch.episode, kind="stable")]
        _, first_rows = np.unique(batch.episode, return_index=True)
        finished = []
        for begin, end in pairwise([*first_rows, len(batch)]):
            part = batch[np.arange(begin, end)]  # a copy, so that the batch can be freed
            episode = int(batch.episode[begin])
            unfinished[episode].append(part)
            if part.terminated[-1] or part.truncated[-1]:
                finished += _split_at_jumps(unfinished.pop(episode))
        yield finished
    yield [episode for parts in unfinished.values() for episode in _split_at_jumps(parts)]


def _split_at_jumps(parts: list[Transitions]) -> list[Transitions]:
    """Start a new episode wherever a step does not begin in the state that the last one reached.

    Minari stores each state once, so it cannot hold such a jump within an episode.
    """
    rows = Transitions.join(parts)
    jumps = np.flatnonzero((rows.state[1:] != rows.next_state[:-1]).any(axis=1)) + 1
    return [rows[begin:end] for begin, end in pairwise([0, *jumps, len(rows)])]


def _buffer(episode: Transitions, log: ExportedLog, state_shape: tuple[int, ...]) -> Any:
    from minari.data_collector import EpisodeBuffer

    with_final_state = np.vstack([episode.state, episode.next_state[-1:]])
    states = np.column_stack(log.state_columns(with_final_state))
    truncated = episode.truncated.copy()
    truncated[-1] |= not episode.terminated[-1]
    return EpisodeBuffer(
        seed=None if episode.seed[0] == UNKNOWN_SEED else int(episode.seed[0]),
        observations=states.reshape(-1, *state_shape),
        actions=episode.action.astype(np.int64) if episode.action.ndim == 1 else episode.action,
        rewards=episode.reward,
        terminations=episode.terminated,
        truncations=truncated,
        infos={"late": np.append(False, episode.late)},  # Minari's first info is the reset's
    )


def _box(rows: np.ndarray) -> spaces.Box:
    """A log records no bounds, so use those of the number type."""
    if rows.dtype.kind == "f":
        return spaces.Box(-np.inf, np.inf, rows.shape[1:], rows.dtype.type)
    limits = np.iinfo(rows.dtype)
    return spaces.Box(limits.min, limits.max, rows.shape[1:], rows.dtype.type)
