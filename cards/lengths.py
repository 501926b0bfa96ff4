"""The words of a set of texts, and their lengths in words and in tokens."""

import gzip
import string
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cache
from itertools import chain
from pathlib import Path

from tokenizers.implementations import BertWordPieceTokenizer

TOKENIZER = "google-bert/bert-base-uncased"
SPECIAL_TOKENS = 2


@dataclass
class Lengths:
    """`words` counts each lower-case word; the others count texts by their length."""

    words: Counter[str] = field(default_factory=Counter)
    in_words: Counter[int] = field(default_factory=Counter)
    in_tokens: Counter[int] = field(default_factory=Counter)

    @classmethod
    def of(cls, texts: list[str]) -> "Lengths":
        pieces = Counter(chain.from_iterable(map(str.split, texts)))
        # WordPiece never joins across a space, so each distinct piece is tokenised once.
        encodings = _tokenizer().encode_batch(list(pieces), add_special_tokens=False)
        tokens = dict(zip(pieces, map(len, encodings), strict=True))
        lengths = cls()
        for split in map(str.split, texts):
            lengths.in_words[len(split)] += 1
            lengths.in_tokens[SPECIAL_TOKENS + sum(map(tokens.__getitem__, split))] += 1
        for piece, count in pieces.items():
            if word := piece.strip(string.punctuation).lower():
                lengths.words[word] += count
        return lengths

    @classmethod
    def merged(cls, parts: Iterable["Lengths"]) -> "Lengths":
        whole = cls()
        for part in parts:
            whole.words.update(part.words)
            whole.in_words.update(part.in_words)
            whole.in_tokens.update(part.in_tokens)
        return whole

    @property
    def texts(self) -> int:
        return self.in_words.total()

    @property
    def total_words(self) -> int:
        return sum(length * count for length, count in self.in_words.items())

    def share_over(self, tokens: int) -> float:
        return sum(count for length, count in self.in_tokens.items() if length > tokens) / self.texts


@cache
def _tokenizer() -> BertWordPieceTokenizer:
    packed = (Path(__file__).with_name("assets") / "bert-base-uncased-vocab.txt.gz").read_bytes()
    vocabulary = gzip.decompress(packed).decode().rstrip("\n").split("\n")
    return BertWordPieceTokenizer({token: number for number, token in enumerate(vocabulary)}, lowercase=True)
