"""The words that an MQAN keeps, chosen from its training data."""

from collections import Counter
from collections.abc import Sequence
from itertools import chain

import torch
from torch import Tensor

from regraft.core.errors import InputError
from regraft.core.records import Record
from regraft.encoders.loading import Loading, load_encoder
from regraft.encoders.sources import Source
from regraft.encoders.table import Table
from regraft.tasks.questions.task import QuestionTask
from regraft.text.normal import normal_form
from regraft.text.restoring import learn_spacing, usual_forms, words_of
from regraft.text.vocabulary import UNKNOWN_ID
from regraft.text.words import words_in

MOST_WORDS = 50_000
COMMON_VECTORS = 100_000


class Stock(Record):
    written: dict[str, str] = {}  # noqa: RUF012
    """Each word that it can write without copying, and the case that it is usually in."""
    spacing: dict[str, bool] = {}  # noqa: RUF012
    read: list[str] = []  # noqa: RUF012
    """The commonest words of its inputs. It can read any other too."""
    listed: list[str] = []  # noqa: RUF012
    """Those that have frozen vectors."""

    def with_words_of(self, tasks: Sequence[QuestionTask]) -> "Stock":
        """A word that one answer alone has is left to be copied. Each task has an equal say."""
        rows = [task.train.rows for task in tasks if task.train]
        answers = [[words_of(normal_form(row.answers[0])) for row in own] for own in rows]
        written = [Counter(word.lower for word in chain(*own)) for own in answers]
        texts = [dict.fromkeys(text for row in own for text in row[:2]) for own in rows]
        read = [Counter(chain(*(words_in(text.lower(), "fine") for text in own))) for own in texts]
        forms, times = usual_forms(chain(*answers)), sum(written, Counter[str]())
        new = {word: forms[word] for word in _commonest(written) if times[word] > 1}
        return Stock(
            written=self.written | new,
            spacing=self.spacing | learn_spacing(chain(*answers)),
            read=list(dict.fromkeys([*self.read, *_commonest([*read, *written])])),
            listed=self.listed,
        )


def _commonest(counts: Sequence[Counter[str]]) -> list[str]:
    shares = Counter[str]()
    for own in counts:
        total = own.total()
        shares.update({word: count / total for word, count in own.items()})
    return [word for word, _ in shares.most_common(MOST_WORDS)]


def frozen_vectors(source: Source, needed: Sequence[str]) -> tuple[list[str], Tensor]:
    """Those of the `needed` words, and of the words that the file lists first."""
    table = load_encoder(source, Loading(device=torch.device("cpu")))
    if not (isinstance(table, Table) and table.tokenizer.settings.whole_words):
        raise InputError(
            f"--vectors takes a file of word vectors, such as GloVe's. Give {source.name} with -e."
        )
    wanted, rows = set(needed), dict[str, int]()
    for word, row in sorted(table.tokenizer.backend.get_vocab().items(), key=lambda each: each[1]):
        lower = word.lower()
        kept = row != UNKNOWN_ID and (row <= COMMON_VECTORS or lower in wanted)
        if kept and (word == lower or lower not in rows):
            rows[lower] = row
    return list(rows), table.table.weight[list(rows.values())]
