"""Damaged frames against the decoder that host and board share.

python -m benchmarks.frames [--quick]
"""

import argparse
import random

from robomdp.firmware import codec

END = b"\xc0"


def random_frame(generator: random.Random) -> tuple[bytes, tuple[int, int, int, bytes]]:
    kind, size = generator.choice([(codec.READ, 0), (codec.STATUS, 5), (codec.MOVE, 18)])
    payload = codec.pack([generator.randrange(500, 2501) for _ in range(size)])
    sequence = generator.randrange(0x10000)
    return codec.encode(kind, sequence, payload), (codec.VERSION, kind, sequence, payload)


def damaged_frame(generator: random.Random) -> bytes:
    """One to six changes, insertions, deletions or splices with another frame."""
    while True:
        frame, _ = random_frame(generator)
        other, _ = random_frame(generator)
        data = frame
        for _ in range(generator.randint(1, 6)):
            at = generator.randrange(len(data) + 1)
            size = generator.randint(1, 4)
            data = generator.choice(
                [
                    data[:at] + generator.randbytes(size) + data[at + size :],
                    data[:at] + generator.randbytes(size) + data[at:],
                    data[:at] + data[at + size :],
                    data[:at] + other[generator.randrange(len(other)) :],
                ]
            )
        # Noise that lies wholly before or after a frame has not damaged it.
        if not {frame[1:-1], other[1:-1]} & set(data.split(END)):
            return data


def damage_trial(count: int, seed: int) -> tuple[int, int]:
    """How many damaged frames were accepted, and how many whole ones after them were missed."""
    generator = random.Random(seed)
    decoder = codec.Decoder()
    accepted = missed = 0
    for _ in range(count):
        whole, message = random_frame(generator)
        found = decoder.feed(damaged_frame(generator)) + decoder.feed(whole)
        missed += message not in found
        accepted += len(found) - (message in found)
    return accepted, missed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true")
    count = 10_000 if parser.parse_args().quick else 1_000_000
    accepted, missed = damage_trial(count, seed=1)
    print("| Damaged frames | Accepted | Next whole frame missed |\n|---|---|---|")
    print(f"| {count:,} | {accepted} | {missed} |")


if __name__ == "__main__":
    main()
