"""Opening whatever `estimate` is given."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from robomdp.logs.header import Header
from robomdp.logs.own import LogInMemory, OwnLogs
from robomdp.logs.reader import open_log
from robomdp.logs.rows import Dataset
from robomdp.user_code import UserFunction


def open_sources(
    source: Any,
    layout: Any,
    features: Mapping[str, UserFunction],
    reward: UserFunction | None,
    labels: Any,
) -> Dataset:
    is_pair = isinstance(source, tuple) and isinstance(source[0], Header)
    logs: dict[object, Any] = {}
    for item in source if isinstance(source, list | tuple) and not is_pair else [source]:
        if isinstance(item, tuple):
            logs[id(item[1])] = LogInMemory(*item)
        else:
            folder = Path(item) / "log" if (Path(item) / "log").is_dir() else item
            logs |= {log.path.resolve(): log for log in open_log(folder)}
    return OwnLogs(list(logs.values()), features, reward)
