"""Which names are those of languages, and in what order languages come."""

import re
from collections.abc import Iterable, Sequence

SOURCE, TARGET = "source", "target"
"""Stand for the languages of parallel text that does not name them."""

_SIDES = {"src": SOURCE, SOURCE: SOURCE, "tgt": TARGET, "trg": TARGET, TARGET: TARGET}
# ISO 639-1, less the rare languages and those whose codes are usual file suffixes.
_CODE = re.compile(
    "(af|am|ar|as|az|ba|be|bg|bn|bo|br|bs|ca|cs|cy|da|de|el|en|eo|es|et|eu|fa|fi|fo|fr|fy|ga|gd|gl"
    "|gu|ha|he|hi|hr|ht|hu|hy|id|ig|is|it|iu|ja|jv|ka|kk|km|kn|ko|ku|ky|la|lb|lo|lt|lv|mg|mi|mk|ml"
    "|mn|mr|ms|mt|my|nb|ne|nl|nn|no|oc|om|or|pa|pl|pt|qu|ro|ru|rw|sa|sd|si|sk|sl|sn|sq|sr|su|sv|sw"
    "|ta|te|tg|th|ti|tk|tl|tr|tt|ug|uk|ur|uz|vi|wo|xh|yi|yo|zh|zu)([-_]([A-Z]{2}|[A-Z][a-z]{3}))?"
)


def language_named(name: str, wanted: Sequence[str]) -> str | None:
    """Any name that the user asks for is a language's."""
    return name if name in wanted or _CODE.fullmatch(name) else _SIDES.get(name)


def in_order(found: Iterable[str], wanted: Sequence[str]) -> list[str]:
    """Those that are wanted, or else all, with English or the source first."""
    found = list(dict.fromkeys(found))
    if wanted:
        return [language for language in wanted if language in found]
    return sorted(found, key=lambda name: re.split("[-_]", name)[0] not in ("en", SOURCE))


def name_sides(wanted: Sequence[str]) -> Sequence[str]:
    return wanted if len(wanted) == 2 else (SOURCE, TARGET)
