import re
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.frames import damage_trial
from robomdp.firmware import codec
from robomdp.firmware.board import Stream
from robomdp.firmware.core import Firmware
from tests.boards import RecordingBoard

awkward_bytes = st.lists(st.sampled_from(b"\xc0\xdb\xdc\xdd\x00\x03A"), max_size=60).map(bytes)
messages = st.tuples(st.integers(0, 255), st.integers(0, 0xFFFF), awkward_bytes | st.binary())


def documented(who):
    page = (Path(__file__).parents[2] / "docs" / "reference" / "protocol.md").read_text()
    return [bytes.fromhex(line) for line in re.findall(rf"^{who} +(C0 .* C0)$", page, re.M)]


def bitwise_crc32(data):
    crc = 0xFFFFFFFF
    for byte in data:
        crc ^= byte
        for _ in range(8):
            crc = crc >> 1 ^ 0xEDB88320 * (crc & 1)
    return crc ^ 0xFFFFFFFF


@given(st.lists(st.tuples(awkward_bytes, messages), max_size=5), st.integers(1, 50))
def test_frames_survive_any_noise_between_them_and_any_cutting(sent, piece):
    stream = b"".join(noise + codec.encode(*message) for noise, message in sent)
    decoder = codec.Decoder()
    found = [f for at in range(0, len(stream), piece) for f in decoder.feed(stream[at:][:piece])]
    assert found == [(codec.VERSION, *message) for _, message in sent]


@pytest.mark.slow
def test_no_damaged_frame_is_accepted_and_the_next_whole_one_always_is():
    assert damage_trial(20_000, seed=0) == (0, 0)


def test_endless_noise_takes_no_more_memory_than_a_frame():
    decoder = codec.Decoder()
    for _ in range(100):
        decoder.feed(b"x" * 1000)
    assert len(decoder._unfinished) <= codec.MAX_FRAME_BYTES + 1
    assert decoder.feed(codec.encode(codec.READ, 1)) == [(1, codec.READ, 1, b"")]


def test_frames_sent_to_unknown_boards_hold_no_ctrl_c_and_no_chica_command():
    for kind in (codec.HELLO, codec.QUIT):
        assert not set(codec.encode(kind, 0)) & {0x03, 0xD3, 0xC7}


def test_the_documented_frames_carry_the_standard_crc():
    assert bitwise_crc32(b"123456789") == 0xCBF43926
    for frame in documented("host") + documented("board"):
        content = frame[1:-1].replace(b"\xdb\xdc", b"\xc0").replace(b"\xdb\xdd", b"\xdb")
        assert int.from_bytes(content[-4:], "little") == bitwise_crc32(content[:-4])


def test_the_firmware_gives_the_documented_replies():
    board, stream, replies = RecordingBoard(channels=2), Stream(), []
    board.name, board.serial, board.switches, board.bits = "Uno", "7", 2, 0b01
    requests = documented("host")
    stream.read, stream.write = lambda: requests.pop(0), replies.append
    firmware = Firmware(iter(range(0, 1000, 20)).__next__, stream, board)
    while requests:
        firmware.poll()
    assert len(replies) == 5
    assert replies == documented("board")
    assert [1500, 1472] in board.history
