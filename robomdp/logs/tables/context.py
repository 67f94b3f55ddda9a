"""What stays the same across all chunks of all tables while they are read."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

import numpy as np

from robomdp.logs.episodes import EpisodeCounter
from robomdp.logs.importers.chunk import Values
from robomdp.logs.importers.layout import Layout


class Vocabulary:
    """Gives each text one code in all chunks. Each chunk has numbered its texts separately."""

    def __init__(self, texts: list[str] | None = None) -> None:
        self._texts = [] if texts is None else texts  # grows in place
        self._codes = {text: code for code, text in enumerate(self._texts)}

    def codes(self, values: Values) -> np.ndarray:
        array, missing, texts = values
        if texts is None:
            return array
        common = np.zeros(len(texts), np.int32)
        uses = np.bincount(array if missing is None else array[~missing])
        for local_code in np.flatnonzero(uses).tolist():
            text = texts[local_code]
            if text not in self._codes:
                self._codes[text] = len(self._texts)
                self._texts.append(text)
            common[local_code] = self._codes[text]
        return common[array]


@dataclass(frozen=True)
class ReadContext:
    """What the readers of all tables share during one pass over the data."""

    layout: Layout
    binned: Collection[str]  # columns that must hold numbers
    angles: Collection[str]
    labels: Mapping[str, Vocabulary]  # columns of the state and action that hold text
    other_columns: Collection[str]  # columns outside the state that are wanted too
    left_out: Counter[str]
    episodes: EpisodeCounter = field(default_factory=EpisodeCounter)
    other_labels: Mapping[str, Vocabulary] = field(default_factory=lambda: defaultdict(Vocabulary))
