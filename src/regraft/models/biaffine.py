"""A head for dependency trees (Dozat and Manning 2017, https://arxiv.org/abs/1611.01734)."""

import torch
from torch import Tensor, nn
from torch.nn import functional

IMPOSSIBLE = -1e4  # Half precision can hold it.
_ARC_WIDTH, _RELATION_WIDTH = 256, 64
_DROPOUT = 0.1
_FARTHEST = 15


class Biaffine(nn.Module):
    """Scores each word's heads, and its relations to each. `linear` makes it a bilinear probe.

    `vectors` is (sentences, words, width) and `present` is (sentences, words). Head 0 is the root.
    """

    def __init__(self, width: int, labels: int, *, linear: bool = False) -> None:
        super().__init__()
        self.root = nn.Parameter(torch.randn(width))
        self.norm = nn.Identity() if linear else nn.LayerNorm(width)
        self.arcs = _Form(width, _ARC_WIDTH, 1, linear)
        self.relations = _Form(width, _RELATION_WIDTH, labels, linear)
        self.distances = None if linear else _Distances(width)

    def forward(self, vectors: Tensor, present: Tensor) -> Tensor:
        """The logit of each head and relation: (sentences, words, words + 1, labels)."""
        words, heads = self._words_and_heads(vectors)
        relations = self.relations(words, heads).float().log_softmax(3)
        joint: Tensor = self._arc_scores(words, heads).unsqueeze(3) + relations
        return joint.masked_fill(~_possible(present).unsqueeze(3), IMPOSSIBLE)

    def loss(self, vectors: Tensor, present: Tensor, heads: Tensor, relations: Tensor) -> Tensor:
        """The negative log-likelihood of the gold arcs, summed over the words that are present."""
        words, candidates = self._words_and_heads(vectors)
        arcs = self._arc_scores(words, candidates).masked_fill(~_possible(present), IMPOSSIBLE)
        sentence, word = present.nonzero(as_tuple=True)
        gold = heads[sentence, word]
        named = self.relations.paired(words[sentence, word], candidates[sentence, gold]).float()
        attaching = functional.cross_entropy(arcs[sentence, word], gold, reduction="sum")
        naming = functional.cross_entropy(named, relations[sentence, word], reduction="sum")
        return attaching + naming

    def _arc_scores(self, words: Tensor, heads: Tensor) -> Tensor:
        scores: Tensor = self.arcs(words, heads)[..., 0].float()
        return scores if self.distances is None else scores + self.distances(words, heads)

    def _words_and_heads(self, vectors: Tensor) -> tuple[Tensor, Tensor]:
        words = self.norm(vectors.to(self.root.dtype))
        return words, torch.cat([torch.zeros_like(words[:, :1]) + self.root, words], 1)


class _Form(nn.Module):
    """For each output, a function of a word and a head that is affine in each one's features."""

    def __init__(self, width: int, inner: int, outputs: int, linear: bool) -> None:
        super().__init__()
        self.word, self.head = _features(width, inner, linear), _features(width, inner, linear)
        self.slopes, self.offsets = nn.Linear(inner, outputs * inner), nn.Linear(inner, outputs)
        self.outputs, self.inner = outputs, inner
        for weight in (*self.slopes.parameters(), *self.offsets.parameters()):
            nn.init.zeros_(weight)

    def forward(self, words: Tensor, heads: Tensor) -> Tensor:
        """Every word with every head: (sentences, words, heads, outputs)."""
        word = self.word(words)
        slopes = self.slopes(word).reshape(words.shape[0], -1, self.inner)
        products = slopes @ self._head(heads).transpose(1, 2)
        products = products.reshape(words.shape[0], words.shape[1], self.outputs, -1)
        scores: Tensor = products.transpose(2, 3) + self.offsets(word).unsqueeze(2)
        return scores

    def paired(self, words: Tensor, heads: Tensor) -> Tensor:
        """Each of (words, width) with its own head: (words, outputs)."""
        word = self.word(words)
        slopes = self.slopes(word).reshape(-1, self.outputs, self.inner)
        scores: Tensor = (slopes * self._head(heads).unsqueeze(1)).sum(2) + self.offsets(word)
        return scores

    def _head(self, heads: Tensor) -> Tensor:
        # Adam moves every weight at once, so unscaled scores would leap with the square of `inner`.
        features: Tensor = self.head(heads) * self.inner**-0.5
        return features


class _Distances(nn.Module):
    """Each word's liking for a head so many words to its left or right, or for the root.

    This is not in the paper. An encoder's top layer keeps little of word order, and a short run
    has no time to bring it back.
    """

    def __init__(self, width: int) -> None:
        super().__init__()
        self.liking = nn.Linear(width, 2 * _FARTHEST + 1)
        for weight in self.liking.parameters():
            nn.init.zeros_(weight)

    def forward(self, words: Tensor, heads: Tensor) -> Tensor:
        positions = torch.ones_like(heads[0, :, 0], dtype=torch.long).cumsum(0)
        steps = (positions - positions[1:, None]).clamp(-_FARTHEST, _FARTHEST)
        columns = steps * (positions > 1) + _FARTHEST  # The root takes the unused step of 0.
        scores: Tensor = self.liking(words).gather(2, columns.expand(words.shape[0], -1, -1))
        return scores


def _features(width: int, inner: int, linear: bool) -> nn.Module:
    projection = nn.Linear(width, inner)
    return projection if linear else nn.Sequential(projection, nn.GELU(), nn.Dropout(_DROPOUT))


def _possible(present: Tensor) -> Tensor:
    """Whether each word could take each head: (sentences, words, words + 1)."""
    heads = torch.cat([present[:, :1], present], 1)
    positions = torch.ones_like(heads[0], dtype=torch.long).cumsum(0)
    return present.unsqueeze(2) & heads.unsqueeze(1) & (positions[1:, None] != positions)
