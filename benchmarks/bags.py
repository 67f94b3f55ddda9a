"""From a bag to counts, beside a plain `rosbags` loop with pandas' `merge_asof`.

An arm of six joints sends its JointState at 400 Hz, in one of two orders of joints, and gets a
command at 100 Hz. Both sides take three joints' positions and the command every 10 ms, by the time
of receipt, and must give the same counts. Each is timed in a fresh process, after a tiny bag has
loaded its libraries.
"""

import argparse
import multiprocessing
import re
import resource
import struct
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
from mcap.writer import Writer as McapWriter
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_typestore

from benchmarks.rates import print_table

JOINTS = ["shoulder_pan", "shoulder_lift", "elbow", "wrist_1", "wrist_2", "wrist_3"]
STATE = JOINTS[:3]
EDGES = [-0.6, -0.3, 0.0, 0.3, 0.6]
TYPES = {"/joint_states": "sensor_msgs/msg/JointState", "/cmd": "std_msgs/msg/Int32"}
TIME_TYPE = "builtin_interfaces/msg/Time"
STAMP_AT = 4  # bytes: after ROS 1's sequence number, or the header of CDR
PERIOD_NS = 10_000_000
STATES_PER_PERIOD = 4
EPOCH_NS = 1_700_000_000 * 10**9


def messages(count: int, is_ros1: bool, seed: int) -> Iterator[tuple[str, int, bytes]]:
    store = get_typestore(Stores.ROS1_NOETIC if is_ros1 else Stores.ROS2_HUMBLE)
    serialize = store.serialize_ros1 if is_ros1 else store.serialize_cdr
    types = store.types
    commands = [bytes(serialize(types[TYPES["/cmd"]](n), TYPES["/cmd"])) for n in range(3)]
    # The library serializes a message once for each order. Its stamp and angles are then replaced.
    marker = np.arange(len(JOINTS)) + 0.5
    header = types["std_msgs/msg/Header"](*[0] * is_ros1, types[TIME_TYPE](0, 0), "base")
    orders = (slice(None, None, -1), slice(None))
    templates = []
    for order in orders:
        state = types[TYPES["/joint_states"]](header, JOINTS[order], marker, marker, marker)
        templates.append(bytes(serialize(state, TYPES["/joint_states"])).split(marker.tobytes()))
    random = np.random.default_rng(seed)
    rates = random.uniform(0.002, 0.02, len(JOINTS))
    for period in range(count // (STATES_PER_PERIOD + 1)):
        start_ns = EPOCH_NS + period * PERIOD_NS
        ticks = STATES_PER_PERIOD * period + np.arange(STATES_PER_PERIOD)
        for tick, angles in enumerate(np.sin(np.outer(ticks, rates[orders[period % 2]]))):
            time_ns = start_ns + tick * PERIOD_NS // STATES_PER_PERIOD
            data = bytearray(angles.tobytes().join(templates[period % 2]))
            struct.pack_into("<II", data, STAMP_AT, *divmod(time_ns, 10**9))
            yield "/joint_states", time_ns, bytes(data)
            if tick == 0:
                yield "/cmd", time_ns + 1000, commands[random.integers(3)]


def write(kind: str, stem: Path, count: int, seed: int) -> Path:
    store = get_typestore(Stores.ROS1_NOETIC if kind == "ROS 1 bag" else Stores.ROS2_HUMBLE)
    if kind == "MCAP":
        path = stem.with_suffix(".mcap")
        with path.open("wb") as file:
            mcap = McapWriter(file)
            mcap.start(profile="ros2")
            channels = {}
            for topic, name in TYPES.items():
                definition = store.generate_msgdef(name, ros_version=2)[0].encode()
                schema = mcap.register_schema(name, "ros2msg", definition)
                channels[topic] = mcap.register_channel(topic, "cdr", schema)
            for topic, time_ns, data in messages(count, False, seed):
                mcap.add_message(channels[topic], time_ns, data, time_ns)
            mcap.finish()
        return path
    path = stem.with_suffix(".bag") if kind == "ROS 1 bag" else stem
    with rosbag1.Writer(path) if kind == "ROS 1 bag" else rosbag2.Writer(path, version=9) as bag:
        connections = {
            topic: bag.add_connection(topic, name, typestore=store) for topic, name in TYPES.items()
        }
        for topic, time_ns, data in messages(count, kind == "ROS 1 bag", seed):
            bag.write(connections[topic], time_ns, data)
    return path


def with_robomdp(path: Path) -> dict[tuple[int, ...], int]:
    import robomdp

    state = [f"/joint_states/{joint}/position" for joint in STATE]
    bins = dict.fromkeys(state, EDGES)
    model = robomdp.estimate(path, state=state, action="/cmd/data", period=0.01, bins=bins)
    counts = model.N.tocoo()
    states, actions = np.divmod(counts.row, model.n_actions)
    return {
        (*model.states[s], int(model.actions[a]), *model.states[s_next]): int(count)
        for s, a, s_next, count in zip(states, actions, counts.col, counts.data, strict=True)
    }


def with_rosbags_and_pandas(path: Path) -> dict[tuple[int, ...], int]:
    import pandas as pd
    from rosbags.highlevel import AnyReader

    states = []
    commands = []
    with AnyReader([path]) as reader:
        for connection, time_ns, data in reader.messages():
            message = reader.deserialize(data, connection.msgtype)
            if connection.topic == "/cmd":
                commands.append((time_ns, message.data))
            else:
                states.append((time_ns, *[message.position[message.name.index(j)] for j in STATE]))
    first_ns = max(states[0][0], commands[0][0])
    last_ns = min(states[-1][0], commands[-1][0])
    rows = pd.DataFrame({"time": np.arange(first_ns, last_ns + 1, PERIOD_NS)})
    rows = pd.merge_asof(rows, pd.DataFrame(states, columns=["time", *STATE]), on="time")
    rows = pd.merge_asof(rows, pd.DataFrame(commands, columns=["time", "action"]), on="time")
    cells = np.searchsorted(EDGES, rows[STATE].to_numpy(), "right")
    steps = np.column_stack([cells[:-1], rows["action"].to_numpy()[:-1], cells[1:]])
    return pd.DataFrame(steps).value_counts().to_dict()


def _measure(count: Callable[[Path], dict], tiny: Path, path: Path) -> tuple:
    count(tiny)
    start_s = time.perf_counter()
    start_cpu_s = time.process_time()
    counts = count(path)
    return time.perf_counter() - start_s, time.process_time() - start_cpu_s, _peak_mb(), counts


def _peak_mb() -> float:
    if sys.platform == "linux":  # where `ru_maxrss` would include the parent's
        return int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 1e3
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6


def measure(count: Callable[[Path], dict], tiny: Path, path: Path) -> tuple:
    """The time, the CPU time, the peak memory in MB, and the counts."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_measure, count, tiny, path).result()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="tiny sizes, to see that it runs")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--messages", type=int, default=1_000_000)
    parser.add_argument("--ten-times", action="store_true", help="also an MCAP of that size")
    given = parser.parse_args()
    size = 5000 if given.quick else given.messages
    cases = [("ROS 1 bag", size), ("ROS 2 bag, SQLite", size), ("MCAP", size)]
    if given.ten_times:
        cases.append(("MCAP", 10 * size))
    rows = []
    for kind, count in cases:
        with tempfile.TemporaryDirectory() as folder:
            tiny = write(kind, Path(folder, "tiny"), 500, given.seed)
            path = write(kind, Path(folder, "arm"), count, given.seed)
            seconds, cpu_s, peak_mb, counts = measure(with_robomdp, tiny, path)
            row = [kind, f"{count:,}", f"{seconds:.2f} s ({cpu_s:.2f})", f"{peak_mb:.0f} MB"]
            peer = ["", "", ""]
            if count == size:
                peer_s, cpu_s, peak_mb, peer_counts = measure(with_rosbags_and_pandas, tiny, path)
                if counts != peer_counts:
                    sys.exit(f"The counts differ on the {kind}.")
                peer = [
                    f"{peer_s:.2f} s ({cpu_s:.2f})",
                    f"{peak_mb:.0f} MB",
                    f"{peer_s / seconds:.1f}",
                ]
            rows.append(row + peer)
    heads = ["File", "Messages", "robomdp (CPU)", "Memory", "rosbags, pandas (CPU)", "Memory"]
    print_table([*heads, "Times as fast"], rows)


if __name__ == "__main__":
    main()
