"""A new format is one module and one line that registers it. This file is such a module."""

import json

import pytest

import robomdp
from robomdp.errors import ConfigError, FileError
from robomdp.exporting.log_tables import LogTable
from robomdp.exporting.registry import EXPORTERS, Exporter
from robomdp.logs.importers.frames import ArrowTable
from robomdp.logs.importers.registry import IMPORTERS, Importer, format_names
from tests.estimation.logs import cart, write

STEPS = {"state": ["a", "b", "a"], "action": [0, 1, 0], "next_state": ["b", "a", "b"]}


def open_columns(path, expected):
    file = path / "columns.cols" if path.is_dir() else path
    return ArrowTable(json.loads(file.read_text()), str(path))


def write_columns(path, log):
    table = LogTable(log)
    rows = [row for batch in table for row in batch.to_pylist()]
    path.write_text(json.dumps({name: [row[name] for row in rows] for name in rows[0]}))
    return table.recipe()


@pytest.fixture
def register(monkeypatch):
    def add(entry):
        if isinstance(entry, Importer):
            monkeypatch.setattr("robomdp.logs.importers.registry.IMPORTERS", [*IMPORTERS, entry])
        else:
            monkeypatch.setattr("robomdp.exporting.registry.EXPORTERS", [*EXPORTERS, entry])

    return add


def test_an_importer_by_suffix_reads_files_and_folders_of_them(register, tmp_path):
    register(Importer("Columns", f"{__name__}:open_columns", (".cols",)))
    (tmp_path / "a.cols").write_text(json.dumps(STEPS))
    (tmp_path / "b.cols").write_text(json.dumps(STEPS, indent=1))
    assert robomdp.estimate(tmp_path / "a.cols").n_transitions == 3
    assert robomdp.estimate(tmp_path).n_transitions == 6


def test_an_importer_by_contents_reads_a_folder_as_one_data_set(register, tmp_path):
    register(Importer("Columns", f"{__name__}:open_columns", folder_markers=("meta/*.info",)))
    (tmp_path / "columns.cols").write_text(json.dumps(STEPS))
    with pytest.raises(FileError, match=r"no log and no table.*Minari.* or Columns"):
        robomdp.estimate(tmp_path)
    (tmp_path / "meta").mkdir()
    (tmp_path / "meta/set.info").touch()
    assert robomdp.estimate([tmp_path, tmp_path / "meta/.."]).n_transitions == 3


def test_error_messages_name_a_new_importer(register, tmp_path):
    register(Importer("Columns", f"{__name__}:open_columns", (".cols",)))
    for name, message in [("a.cols", "cannot be read as Columns"), ("a.mat", "as CSV.* Columns")]:
        (tmp_path / name).write_text("{")
        with pytest.raises(FileError, match=message):
            robomdp.estimate(tmp_path / name)


def test_a_log_goes_out_and_comes_back_through_a_new_format(register, tmp_path):
    register(Importer("Columns", f"{__name__}:open_columns", (".cols",)))
    register(Exporter("log", "cols", f"{__name__}:write_columns"))
    write(tmp_path / "log", cart())
    result = robomdp.export(tmp_path / "log", "cols", tmp_path / "out.cols")
    exported = robomdp.estimate(result.out)
    logged = robomdp.estimate(tmp_path / "log")
    assert exported.states == logged.states
    assert exported.N.sum(axis=0).tolist() == logged.N.sum(axis=0).tolist()
    with pytest.raises(ConfigError, match="Did you mean 'cols'"):
        robomdp.export(tmp_path / "log", "col", tmp_path / "out.col")


@pytest.mark.slow
def test_the_help_lists_every_format(command):
    importing = " ".join(command("estimate", "--help").stdout.split())
    exporting = command("export", "--help").stdout
    assert format_names() in importing
    assert all(exporter.name in exporting for exporter in EXPORTERS)
