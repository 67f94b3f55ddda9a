"""Killed writers, damaged files, full disks and read-only folders."""

import errno
import io
import os
import resource
import subprocess
import sys
import zipfile
from contextlib import contextmanager

import numpy as np
import pytest

import robomdp
from benchmarks import storage_faults
from firmware_sim import VirtualDevice
from robomdp.errors import FileError
from robomdp.files import atomic_write, load_archive, save_archive
from robomdp.robots.hardware.setup.calibration_wizard import calibrate
from robomdp.runtime.observers import RunObserver
from tests.boards import quick_config
from tests.estimation.logs import cart, write
from tests.reading import read_log


def files_in(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.slow
def test_two_writers_killed_beside_a_reader_lose_nothing_that_was_flushed():
    assert storage_faults.kill_trial(2, seed=0)["kills"] == 2


@pytest.mark.slow
@pytest.mark.parametrize("closed", [True, False])
def test_no_cut_or_flipped_log_is_misread(tmp_path, closed):
    seen = storage_faults.log_damage(tmp_path, closed, every_bit=False)
    assert seen.keys() == {"refused", "tail reported", "unharmed"}


@pytest.mark.slow
@pytest.mark.parametrize("kind", storage_faults.LOADERS)
def test_no_cut_or_flipped_model_or_policy_is_misread(tmp_path, kind):
    storage_faults.save_originals(tmp_path)
    seen = storage_faults.archive_damage(tmp_path / f"{kind}.npz", every_bit=False)
    assert seen.keys() == {"refused", "unharmed"}


@pytest.mark.parametrize("kind", storage_faults.LOADERS)
def test_a_newer_model_or_policy_says_so(tmp_path, kind):
    save_archive(tmp_path / "new.npz", kind, 99, {"laid out": "otherwise"}, {})
    with pytest.raises(FileError, match=r"version 99.*Upgrade"):
        storage_faults.LOADERS[kind](tmp_path / "new.npz")


@pytest.mark.parametrize("compression", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
def test_an_archive_that_declares_more_data_than_it_holds_is_refused(tmp_path, compression):
    header = {"descr": "|u1", "fortran_order": False, "shape": (1 << 60,)}
    np.lib.format.write_array_header_1_0(member := io.BytesIO(), header)
    with zipfile.ZipFile(tmp_path / "model.npz", "w", compression) as archive:
        archive.writestr("robomdp.npy", member.getvalue())
    with pytest.raises(FileError, match="damaged"):
        load_archive(tmp_path / "model.npz", "model", 1)


def test_a_link_is_written_through_and_a_pipe_is_not_replaced(tmp_path):
    (tmp_path / "link").symlink_to("real")
    with atomic_write(tmp_path / "link") as draft:
        draft.write_text("new")
    assert (tmp_path / "real").read_text() == "new"
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(FileError, match="name of a file"), atomic_write(tmp_path / "pipe"):
        pass


@contextmanager
def full_disk(code):
    """No file may pass 100 bytes. Or, as NFS and quotas do, the disk says so only when synced."""

    def no_space(_):
        raise OSError(code, "")

    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    with pytest.MonkeyPatch.context() as patch:
        # Or a module that is first imported under the limit would leave a cut .pyc file behind.
        patch.setattr("sys.dont_write_bytecode", True)
        try:
            if code == errno.EFBIG:
                resource.setrlimit(resource.RLIMIT_FSIZE, (100, limits[1]))
            else:
                patch.setattr(os, "fsync", no_space)
            yield
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)


@pytest.mark.parametrize("code", [errno.EFBIG, errno.ENOSPC])
def test_a_full_disk_fails_each_save_and_leaves_the_earlier_files_alone(tmp_path, code):
    storage_faults.save_originals(tmp_path)
    write(tmp_path / "log", cart())
    model, policy = (load(tmp_path / f"{k}.npz") for k, load in storage_faults.LOADERS.items())
    saves = [
        lambda: model.save(tmp_path / "model.npz"),
        lambda: policy.save(tmp_path / "policy.npz"),
        lambda: write(tmp_path / "log", cart()),
        lambda: robomdp.export(tmp_path / "model.npz", "npz", tmp_path / "out.npz"),
        *(
            lambda to=to: robomdp.export(tmp_path / "log", to, tmp_path / f"out.{to}")
            for to in ["csv", "parquet", "minari"][: 3 if code == errno.EFBIG else 2]
        ),
    ]
    before = files_in(tmp_path)
    for save in saves:
        with pytest.raises(FileError, match=f"Cannot write .*{os.strerror(code)}"), full_disk(code):
            save()
        assert files_in(tmp_path) == before


@pytest.fixture(scope="module")
def device():
    with VirtualDevice(quick_config()) as virtual:
        yield virtual


@pytest.mark.slow
@pytest.mark.parametrize("learning", [False, True])
def test_a_disk_that_fills_under_a_walking_robot_parks_it(tmp_path, monkeypatch, device, learning):
    class Filler(RunObserver):
        """Lets one batch of rows reach the disk."""

        was_powered = False

        def on_begin(self, *_):
            monkeypatch.setattr(os, "fsync", self.fsync)

        def fsync(self, _):
            if list(tmp_path.glob("log/[!.]*")):
                self.was_powered |= device.snapshot().powered.all()
                raise OSError(errno.ENOSPC, "")

    filler = Filler()
    options = {"robot": device.port, "config": quick_config(), "steps": 90, "observer": filler}
    with pytest.raises(FileError, match="No space left"):
        robomdp.learn(tmp_path, **options) if learning else robomdp.run(
            log=tmp_path / "log", **options
        )
    assert (filler.was_powered, device.snapshot().powered.any()) == (True, False)
    assert read_log(tmp_path / "log").step[0] == 0


@pytest.mark.slow
def test_a_full_disk_is_found_before_anything_moves(tmp_path, device):
    config = quick_config(calibration=str(tmp_path / "calibration.toml"))
    (tmp_path / "calibration.toml").write_text('version = 1\nserial = "virtual"')
    before = files_in(tmp_path)
    with pytest.raises(FileError, match="too large"), full_disk(errno.EFBIG):
        robomdp.run(robot=device.port, config=config, log=tmp_path / "log", observer=Unwilling())
    with pytest.raises(FileError, match="No space"), full_disk(errno.ENOSPC):
        calibrate(device.port, config, ask=pytest.fail, say=print)
    assert files_in(tmp_path) == before


class Unwilling(RunObserver):
    def on_begin(self, *_):
        pytest.fail("The run began.")


# Root may write anywhere, until it gives up CAP_DAC_OVERRIDE for the programs that it starts.
WITHOUT_PRIVILEGE = """
import ctypes, os, sys
assert os.getuid() or ctypes.CDLL(None).prctl(24, 1, 0, 0, 0) == 0
os.execv(sys.executable, [sys.executable, "-m", "robomdp", *sys.argv[1:]])
"""


@pytest.mark.slow
@pytest.mark.parametrize(
    "line", ["run --log new", "solve model.npz --discount 0.9 --out policy.npz"]
)
def test_a_read_only_folder_is_named(tmp_path, line):
    storage_faults.save_originals(tmp_path)
    before = files_in(tmp_path)
    tmp_path.chmod(0o555)
    arguments = [sys.executable, "-c", WITHOUT_PRIVILEGE, *line.split()]
    done = subprocess.run(arguments, cwd=tmp_path, capture_output=True, text=True)
    tmp_path.chmod(0o755)
    assert (done.returncode, "Traceback" in done.stderr) == (1, False)
    assert f"Cannot write {line.split()[-1]}: Permission denied" in done.stderr
    assert files_in(tmp_path) == before
