"""Running text from any source, as documents in a training, a dev and a test split."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, field
from functools import cached_property

from regraft.core import progress
from regraft.core.digests import file_digest
from regraft.core.errors import InputError
from regraft.core.wording import counted, listed
from regraft.corpus.holding import Size, hold_out
from regraft.corpus.languages import in_order
from regraft.corpus.parts import Part
from regraft.corpus.passages import Findings, Origin, Passage
from regraft.corpus.reading import TextReading
from regraft.data.splits import ROLES, Role

MOST_CODES = 500
_LANGUAGE_POWER = 0.5


@dataclass(frozen=True, kw_only=True)
class Document:
    text: str
    """As it is tokenised: in normal form, unwrapped, and with no markup."""
    written: str
    """As the file has it. Those of a plain file, end to end, are the whole file."""
    language: str | None = None
    code: str | None = None
    translations: Mapping[str, str] = field(default_factory=dict)
    """By language, for a line of parallel text."""


def documents_of(passages: Iterable[Passage]) -> Iterator[Document]:
    def joined(own: list[Passage]) -> Document:
        origin = own[0].origin
        return Document(
            text="".join(passage.text for passage in own),
            written="".join(passage.written for passage in own),
            language=origin.language,
            code=origin.code,
            translations=dict(zip(origin.targets, own[0].translations, strict=True)),
        )

    held: list[Passage] = []
    for passage in passages:
        if passage.opens and held:
            yield joined(held)
            held = []
        held.append(passage)
    if held:
        yield joined(held)


def passages_of(
    parts: Iterable[Part], reading: TextReading, findings: Findings
) -> Iterator[Passage]:
    """In the languages that are asked for. If only one is, text that names none is in that one."""
    wanted = reading.languages
    for part in parts:
        for passage in part.passages(findings):
            language = passage.origin.language
            if language is None and len(wanted) == 1:
                yield passage._replace(origin=passage.origin._replace(language=wanted[0]))
            elif not wanted or language in wanted:
                yield passage
            elif language is None:
                findings.warn(part.files[0].name, "left out, as its language is not named.")


class RunningText:
    """Made by `open_text`. All but `name` and `identity` need a census, which reads it once."""

    def __init__(
        self, name: str, parts: Sequence[Part], reading: TextReading, findings: Findings
    ) -> None:
        self.name = name
        self._parts = parts
        self._reading = reading
        self._opened = findings

    @cached_property
    def identity(self) -> str:
        """It goes by content, so a run carries on from a copy of its text, on any machine."""
        digest = hashlib.sha256(repr(self._reading).encode())
        for part in self._parts:
            stamps = [(path := file.on_disk()) and file_digest(path) for file in part.files]
            digest.update(ascii((part.origin, [file.path for file in part.files], stamps)).encode())
            if None in stamps:
                for passage in part.passages(Findings()):
                    digest.update(ascii(passage).encode())
        return digest.hexdigest()

    @cached_property
    def languages(self) -> tuple[str, ...]:
        """Those of the training text, a source first. Empty if none is named."""
        origins = self._sizes("train")
        names = [name for each in origins for name in (each.language, *each.targets) if name]
        if any(origin.targets for origin in origins) and not self._reading.languages:
            return tuple(dict.fromkeys([*(str(o.language) for o in origins if o.targets), *names]))
        return tuple(in_order(names, self._reading.languages))

    @cached_property
    def codes(self) -> tuple[str, ...]:
        return tuple(sorted({origin.code for origin in self._sizes("train") if origin.code}))

    @property
    def is_parallel(self) -> bool:
        return any(origin.targets for origin in self._sizes("train"))

    @property
    def is_aligned(self) -> bool:
        """Whether it has files that match line by line. That takes no census."""
        return any(len(part.files) > 1 for part in self._parts)

    @property
    def documents_by_language(self) -> Mapping[str | None, int]:
        """Of the training text, before holding some out cuts any in two."""
        counts: Counter[str | None] = Counter()
        for origin, size in self._sizes("train").items():
            counts.update(dict.fromkeys((origin.language, *origin.targets), size.documents))
        return counts

    @property
    def warnings(self) -> list[str]:
        findings = deepcopy(self._census[1])
        for origin in self._census[0]:
            if self._like_training(origin) is None:
                marks = " and ".join(filter(None, (origin.language, origin.code))) or "no language"
                problem = f"{origin.role} text of {marks} is left out, as none is trained on."
                findings.warn(self.name, problem)
        return findings.warnings()

    def describe(self) -> list[str]:
        """How it was understood, in a few lines."""
        lines = []
        for role in ROLES:
            if sizes := self._sizes(role).values():
                unit = "line" if all(origin.targets for origin in self._sizes(role)) else "document"
                words, characters = sum(s.words for s in sizes), sum(s.characters for s in sizes)
                unspaced = characters > 20 * words
                amount = counted(characters, "character") if unspaced else counted(words, "word")
                units = counted(sum(size.documents for size in sizes), unit)
                lines.append(f"{role:6} {amount} in {units}")
            elif role == "dev":
                lines.append("dev    held out of the training text")
        ways = self._census[1].ways.most_common()
        lines += [f"read   {counted(files, 'file')}: {way}" for way, files in ways[:4]]
        if ways[4:]:
            lines.append(f"read   {counted(sum(n for _, n in ways[4:]), 'file')} in other ways")
        if self.languages:
            source, *others = self.languages
            named = f"{source} to {listed(others)}" if self.is_parallel else listed(self.languages)
            lines.append(f"in     {named}")
        if self.codes:
            lines.append(f"codes  {len(self.codes)}: {listed(self.codes)}")
        return lines

    def characters(self) -> int:
        """In all splits, not counting translations."""
        return sum(size.characters for size in self._census[0].values())

    def passages(self, *roles: Role) -> Iterator[Passage]:
        held = not self._sizes("dev")
        if "train" in roles or (held and "dev" in roles):
            own = self._read("train")
            for passage in hold_out(own, self._sizes("train")) if held else own:
                if passage.origin.role in roles:
                    yield passage
        for role in roles:
            if role != "train" and self._sizes(role):
                like = {origin: self._like_training(origin) for origin in self._sizes(role)}
                for passage in self._read(role):
                    if origin := like[passage.origin]:
                        yield passage._replace(origin=origin)

    def documents(self, role: Role) -> Iterator[Document]:
        """Each is held in memory whole."""
        return documents_of(self.passages(role))

    def sample(self, most_characters: int) -> Iterator[str]:
        """Training text from all over, each language by the square root of its share.

        A language with too little text for that is repeated.
        """
        sizes: Counter[str | None] = Counter()
        for origin, size in self._sizes("train").items():
            sizes.update(dict.fromkeys((origin.language, *origin.targets), size.characters))
        weights = {language: size**_LANGUAGE_POWER for language, size in sizes.items()}
        scale = min(most_characters / sum(weights.values()), max(weights.values()))
        rates = {language: scale / weights[language] for language in sizes}
        owed = dict.fromkeys(sizes, 0.999)
        room = most_characters
        for passage in self.passages("train"):
            languages = (passage.origin.language, *passage.origin.targets)
            for language, text in zip(
                languages, (passage.text, *passage.translations), strict=True
            ):
                if text.strip():
                    copies, owed[language] = divmod(owed[language] + rates[language], 1)
                    for _ in range(int(copies)):
                        if room > 0:
                            yield text[:room]
                            room -= len(text)

    def _read(self, role: Role) -> Iterator[Passage]:
        """The rows of a table may belong to any split, unless there are files for it."""
        own = [part for part in self._parts if part.origin.role == role]
        parts = own or [part for part in self._parts if part.origin.role == "train"]
        origins = self._sizes(role)
        for passage in passages_of(parts, self._reading, Findings()):
            if passage.origin in origins:
                yield passage

    def _sizes(self, role: Role) -> dict[Origin, Size]:
        return {origin: size for origin, size in self._census[0].items() if origin.role == role}

    def _like_training(self, origin: Origin) -> Origin | None:
        """With a language and a code that are trained on, if it can have them."""
        if origin.role == "train":
            return origin
        codes = self.codes or (None,)
        languages = {each.language for each in self._sizes("train")} | set(self.languages)
        if len(codes) == 1:
            origin = origin._replace(code=codes[0])
        if len(languages) == 1 and not origin.targets and None in (origin.language, *languages):
            origin = origin._replace(language=next(iter(languages)))
        known = origin.code in codes and languages.issuperset((origin.language, *origin.targets))
        return origin if known else None

    @cached_property
    def _census(self) -> tuple[dict[Origin, Size], Findings]:
        sizes: dict[Origin, Size] = defaultdict(Size)
        findings = deepcopy(self._opened)
        in_files = {part.origin.role for part in self._parts}
        codes = set()
        with progress.step(f"Reading {self.name}", len(self._parts)) as advance:
            for part in self._parts:
                for passage in passages_of([part], self._reading, findings):
                    origin = passage.origin
                    if origin.role != part.origin.role and origin.role in in_files:
                        problem = f"its own {origin.role} rows give way to the {origin.role} data."
                        findings.warn(part.files[0].name, problem)
                        continue
                    if origin not in sizes:
                        codes.add(origin.code)
                        _check_codes(len(codes), self.name)
                    sizes[origin].add(passage)
                advance(1)
        found = {origin: size for origin, size in sizes.items() if size.words}
        self._check([origin for origin in found if origin.role == "train"])
        return found, findings

    def _check(self, origins: list[Origin]) -> None:
        found = {name for origin in origins for name in (origin.language, *origin.targets)}
        if missing := [name for name in self._reading.languages if name not in found]:
            raise InputError(
                f"has no training text in {listed(missing)}. A language is named by a file's "
                "suffix, as in train.de, by a column called lang, or as de=FILE.",
                file=self.name,
            )
        if not origins:
            raise InputError("has no text to train on.", file=self.name)
        if self._reading.parallel and not any(origin.targets for origin in origins):
            raise InputError(
                "is not parallel text. Give files that translate each other line by line, such as "
                "train.en and train.de, or a table with a column for each language.",
                file=self.name,
            )


def _check_codes(count: int, name: str) -> None:
    if count > MOST_CODES:
        raise InputError(
            f"would give more than {MOST_CODES} control codes. Put the files in a folder for "
            "each code, give each as CODE=FILE, or name a column of few values with --code.",
            file=name,
        )
