"""Which columns hold the input and which could hold the label, by name and by content."""

import re
from collections.abc import Sequence
from itertools import combinations

from regraft.metrics.spans import OUTSIDE, are_span_tags
from regraft.tasks.cells import items_of, number_of
from regraft.tasks.tables.survey import Column, Survey, shown

_TEXT_NAMES = (
    {"text", "texts"},
    {"sentence", "body", "content", "message", "review", "comment", "tweet", "utterance"}
    | {"document", "description", "question", "query", "input", "comment text", "review text"},
)
_PAIR_NAMES = (
    ("sentence1", "sentence2"),
    ("premise", "hypothesis"),
    ("question", "sentence"),
    ("question", "passage"),
    ("question", "answer"),
    ("query", "passage"),
    *((name, name + end) for name in ("text", "sentence") for end in ("2", " 2", " pair", " b")),
)
_WORD_NAMES = {"form", "word", "words", "token", "tokens"}
_LABEL_NAMES = ({"gold label", "gold", "upos"}, {"label", "labels"}, {"target", "class", "y"})
_BOOKKEEPING = re.compile(
    r"(.* )?(id|idx|index|uid|uuid|guid|qid|url|date|time|timestamp|year|created|updated|at"
    r"|source|file|filename|genre|channel|author|user|annotator|split|fold|version"
    r"|partition|subset|customer|sender|email|address"
    r"|start|end|comments|relations)\d*|unnamed: \d+|#"
)


def text_columns(survey: Survey, taken: Sequence[Column], count: int | None = None) -> list[Column]:
    """One text or a pair, or exactly `count` texts, from the columns not `taken`."""
    free = [c for c in survey.columns if c not in taken and c.shape not in ("empty", "spans")]
    prose = [c for c in free if c.shape == "prose" and not is_named_label(c)]
    if count != 1 and (pair := _named_pair(free, prose)):
        return pair
    if count != 2:
        for names in _TEXT_NAMES:
            named = [column for column in free if column.key in names]
            if len(named) == 1 and (named[0] in prose or not prose or names is _TEXT_NAMES[0]):
                return named
    if len(prose) > (count or 1):
        prose = without_bookkeeping(prose)
    if not prose and count != 2:
        prose = _most_like_text(free)
    if len(prose) in ((count,) if count else (1, 2)):
        if count is None and len(prose) == 2 and survey.table.named:
            both = " and ".join(column.name for column in prose)
            survey.notes.say(f"{both} are read as a pair of texts; --text names one alone.")
        return prose
    if len(prose) > (count or 2):
        problem = f"several columns could be the text: {shown(prose)}"
    elif count == 2:
        problem = f"two columns of text were not found among {survey.names()}"
    else:
        problem = f"no column of text was found among {survey.names()}"
    how_often = {1: "", 2: ", once for each"}.get(count or 0, ", twice for a pair")
    raise survey.notes.error(f"{problem}. Name it with --text{how_often}.")


def _named_pair(free: Sequence[Column], prose: Sequence[Column]) -> list[Column]:
    by_key = {column.key: column for column in free}
    for first, second in _PAIR_NAMES:
        if first in by_key and second in by_key:
            pair = [by_key[first], by_key[second]]
            if second != "answer" or pair[1] in prose:
                return pair
    twins = [
        [a, b]
        for a, b in combinations(prose[:20], 2)
        if not a.key.isdigit() and b.key in (a.key.replace("1", "2"), re.sub(r"\ba$", "b", a.key))
    ]
    return twins[0] if len(twins) == 1 else []


def _most_like_text(free: Sequence[Column]) -> list[Column]:
    """With no prose, texts are short or repeat: take the column that is clearly the wordiest."""
    spelled = [
        column
        for column in free
        if column.shape in ("id", "category", "list")
        and not (is_named_label(column) or _BOOKKEEPING.fullmatch(column.key))
        and any(character.isalpha() for text in column.counts for character in text)
    ]
    sizes = {column: column.mean_words * len(column.counts) for column in spelled}
    return [column for column in spelled if sizes[column] * 1.5 > max(sizes.values())]


def is_named_label(column: Column) -> bool:
    return any(column.key in names for names in _LABEL_NAMES[:2])


def named_label(columns: Sequence[Column]) -> Column | None:
    for names in _LABEL_NAMES:
        named = [column for column in columns if column.key in names]
        if named:
            return named[0] if len(named) == 1 else None
    return None


def label_candidates(survey: Survey, text: Sequence[Column]) -> list[Column]:
    """The columns whose values could be labels."""
    return [
        column
        for column in survey.columns
        if column not in text
        and column.shape in ("category", "number", "list", "spans")
        and (len(column.counts) > 1 or column.shape == "spans")
    ]


def without_bookkeeping(columns: Sequence[Column]) -> list[Column]:
    """Pass over ids, dates, sources and the like, unless they are all there is."""
    spaced = (re.sub(r"(?<=[a-z])(?=I[Dd]$)", "_", column.name) for column in columns)
    keys = (" ".join(re.split(r"[\W_]+", name.casefold())).strip() for name in spaced)
    kept = [c for c, key in zip(columns, keys, strict=True) if not _BOOKKEEPING.fullmatch(key)]
    return kept or list(columns)


def is_identifier(column: Column) -> bool:
    """Whole numbers that all differ may be prices; ids are named so, or count the rows."""
    if column.shape != "id" or len(column.values) < 10:
        return False
    numbers = [number for number in map(number_of, column.counts) if number is not None]
    if len(numbers) < len(column.counts) or column.name.isdigit():
        return True
    return bool(_BOOKKEEPING.fullmatch(column.key)) or numbers == sorted(numbers)


def word_column(survey: Survey, taken: Sequence[Column] = ()) -> Column | None:
    """The column with the words of each sentence: by name, or the first with a rich vocabulary."""
    lists = [column for column in survey.columns if column.shape == "list" and column not in taken]
    named = [column for column in lists if column.key in _WORD_NAMES]
    spelled = [c for c in lists if not (_is_numeric(c) or has_span_tags(c) or is_named_label(c))]
    beside_prose = not survey.table.sentences and any(c.shape == "prose" for c in survey.columns)
    if named or not spelled or beside_prose:
        return next(iter(named), None)
    richest = max(len(column.vocabulary) for column in spelled)
    return next(column for column in spelled if len(column.vocabulary) >= 0.8 * richest)


def tag_candidates(survey: Survey, words: Column) -> list[Column]:
    """The columns that have a tag for each word."""
    return [
        column
        for column in survey.columns
        if column is not words and column.values and is_aligned(words, column)
    ]


def is_aligned(words: Column, tags: Column) -> bool:
    if tags.shape in ("spans", "nested", "empty", "number"):
        return False
    sizes = [
        (len(items_of(first)), len(items_of(second)))
        for first, second in zip(words.cells, tags.cells, strict=True)
        if first and second
    ]
    if not sizes or sum(first == second for first, second in sizes) < 0.8 * len(sizes):
        return False
    if words.shape == "list" and tags.shape == "list":
        return words.cells != tags.cells
    longer = sum(second > 2 for _, second in sizes) > len(sizes) / 2
    return longer and (has_span_tags(tags) or len(tags.vocabulary) * 3 < len(words.vocabulary))


def last_tag_like(candidates: Sequence[Column], words: Column) -> Column | None:
    """The last column of span tags, or else the last with few values that change word by word."""
    few = max(60, len(words.vocabulary) / 4)
    tag_like = [
        column
        for column in candidates
        if len(column.vocabulary) <= few
        and any(len(set(tags)) > 1 for tags in column.values)
        and not _is_numeric(column)
        and column.vocabulary != words.vocabulary
    ]
    spans = [column for column in tag_like if has_span_tags(column)]
    return next(reversed(spans or tag_like), None)


def has_span_tags(column: Column) -> bool:
    return are_span_tags(column.vocabulary) or set(column.vocabulary) == {OUTSIDE}


def _is_numeric(column: Column) -> bool:
    vocabulary = column.vocabulary
    numbers = sum(count for item, count in vocabulary.items() if number_of(item) is not None)
    return numbers > 0.9 * vocabulary.total()
