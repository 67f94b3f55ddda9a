"""HDF5 files as D4RL and robomimic write them, and LeRobot's folders."""

import json
import sys

import h5py
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import robomdp
from robomdp.errors import DataError, FileError
from robomdp.logs.importers import hdf5
from tests.bags import steps_of


def d4rl_arrays(has_next):
    steps = np.arange(12, dtype=np.float32)
    arrays = {
        "observations": np.column_stack([steps, -steps]),
        "actions": steps[:, None] % 2,
        "rewards": steps[:, None],
        "terminals": steps == 3,
        "timeouts": steps == 7,
    }
    return arrays | {"next_observations": arrays["observations"] + 1} if has_next else arrays


def write_hdf5(path, arrays):
    with h5py.File(path, "w") as file:
        for key, array in arrays.items():
            file.create_dataset(key, data=array, compression="gzip" if np.ndim(array) else None)
    return path


@pytest.mark.parametrize("has_next", [True, False])
def test_d4rl_hdf5_gives_what_its_npz_gives(tmp_path, monkeypatch, has_next):
    arrays = d4rl_arrays(has_next)
    np.savez(tmp_path / "a.npz", **arrays)
    extras = {"infos/qpos": np.zeros((12, 3)), "metadata/algorithm": "SAC"}
    path = write_hdf5(tmp_path / "a.hdf5", arrays | extras)
    monkeypatch.setattr(hdf5, "_MAX_CHUNK_VALUES", 30)
    assert steps_of(path) == steps_of(tmp_path / "a.npz")
    assert steps_of(path, state="observations", action="actions") == steps_of(path)
    assert len(steps_of(path)) == (12 if has_next else 10)


def robomimic(path, has_next=True):
    arrays = {"mask/train": np.array([b"demo_0"])}
    for demo in (0, 2, 10):
        steps = 100.0 * demo + np.arange(3)
        groups = {"obs": steps, "next_obs": steps + 1} if has_next else {"obs": steps}
        for group, values in groups.items():
            arrays[f"data/demo_{demo}/{group}/robot0_eef_pos"] = np.column_stack([values, -values])
            arrays[f"data/demo_{demo}/{group}/object"] = values[:, None] / 2
            arrays[f"data/demo_{demo}/{group}/agentview_image"] = np.zeros((3, 8, 8, 3), np.uint8)
        arrays[f"data/demo_{demo}/actions"] = np.ones((3, 1))
        arrays[f"data/demo_{demo}/states"] = np.zeros((3, 5))
        arrays[f"data/demo_{demo}/rewards"] = np.array([0.0, 0, 1])
        arrays[f"data/demo_{demo}/dones"] = np.array([0, 0, int(demo != 2)])
    return write_hdf5(path, arrays)


def test_robomimic_demos_are_episodes_and_their_observations_the_state(tmp_path):
    path = robomimic(tmp_path / "low_dim.hdf5")
    times = [0, 1, 2, 200, 201, 202, 1000, 1001, 1002]
    assert steps_of(path) == [((t / 2, t, -t), (1,), ((t + 1) / 2, t + 1, -t - 1)) for t in times]
    assert steps_of(path, state="robot0_eef_pos") == [
        ((t, -t), (1,), (t + 1, -t - 1)) for t in times
    ]
    model = robomdp.estimate(path, state="obs/object", bins=2)
    assert (model.n_episodes, model.n_transitions) == (3, 9)
    with pytest.raises(DataError, match=r"has the shape \(3, 8, 8, 3\)"):
        robomdp.estimate(path, state="obs/agentview_image")


def test_robomimic_without_next_observations_never_joins_two_demos(tmp_path):
    steps = steps_of(
        robomimic(tmp_path / "a.hdf5", has_next=False), state="object", done="truncated"
    )
    assert [(2 * x, 2 * y) for (x,), _, (y,) in steps] == [
        (t, t + 1) for t in (0, 1, 200, 201, 1000, 1001)
    ]


def test_bad_hdf5_files_get_clear_errors(tmp_path, monkeypatch):
    path = write_hdf5(tmp_path / "a.h5", d4rl_arrays(True) | {"rewards": np.zeros(5)})
    with pytest.raises(DataError, match=r"/rewards has the shape \(5,\)"):
        robomdp.estimate(path)
    path.write_bytes(path.read_bytes()[:3000])
    with pytest.raises(FileError, match="damaged, cut short or not HDF5"):
        robomdp.estimate(path)
    with pytest.raises(DataError, match="It has weights"):
        robomdp.estimate(write_hdf5(path, {"weights": np.zeros(3)}))
    monkeypatch.setitem(sys.modules, "h5py", None)
    with pytest.raises(FileError, match=r"pip install 'robomdp\[hdf5\]'"):
        robomdp.estimate(path)


def lerobot(folder, version):
    """Three episodes of four frames. Version 2 has a file for each, and version 3 shares files."""
    index = np.arange(12)
    table = pa.table(
        {
            "observation.state": pa.array([[i, -i] for i in index], pa.list_(pa.float32(), 2)),
            "observation.image": [{"bytes": b"\x89PNG", "path": "a.png"}] * 12,
            "action": pa.array([[i % 2] for i in index], pa.list_(pa.float32())),
            "next.reward": pa.array([[i] for i in index], pa.list_(pa.float32())),
            "timestamp": (index % 4 / 30).astype(np.float32),
            "frame_index": index % 4,
            "episode_index": index // 4,
            "index": index,
            "task_index": 0 * index,
        }
    )
    features = {name: {"dtype": "float32", "shape": [1]} for name in table.column_names}
    features["observation.state"]["shape"] = [2]
    features["observation.image"] = {"dtype": "image", "shape": [8, 8, 3]}
    (folder / "meta").mkdir(parents=True)
    info = {"codebase_version": version, "fps": 30, "features": features}
    (folder / "meta" / "info.json").write_text(json.dumps(info))
    (folder / "data" / "chunk-000").mkdir(parents=True)
    name, size = ("episode_{:06d}", 4) if version.startswith("v2") else ("file-{:03d}", 8)
    for number, start in enumerate(range(0, 12, size)):
        pq.write_table(
            table.slice(start, size), folder / f"data/chunk-000/{name.format(number)}.parquet"
        )
    return folder


@pytest.mark.parametrize("version", ["v2.1", "v3.0"])
def test_a_lerobot_folder_needs_no_names(tmp_path, version):
    folder = lerobot(tmp_path / "set", version)
    assert steps_of(folder) == [
        ((i, -i), (i % 2,), (i + 1, -i - 1)) for i in range(12) if i % 4 < 3
    ]
    model = robomdp.estimate(folder, bins=2)
    assert (model.n_episodes, model.meaning.period_s) == (3, 0.0333)
    assert model.R is not None


def test_bad_lerobot_folders_get_clear_errors(tmp_path):
    with pytest.raises(FileError, match="version v1.6"):
        robomdp.estimate(lerobot(tmp_path / "old", "v1.6"))
    folder = lerobot(tmp_path / "set", "v2.0")
    last = folder / "data/chunk-000/episode_000002.parquet"
    last.write_text("version https://git-lfs.github.com/spec/v1")
    with pytest.raises(FileError, match="episode_000002.parquet is damaged.*git lfs pull"):
        robomdp.estimate(folder)
