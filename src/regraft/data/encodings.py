"""Which encoding a stream of bytes is in."""

import codecs
import re
import unicodedata
from collections.abc import Iterable

from regraft.data.streams import Stream
from regraft.data.table import Notes

WESTERN = "cp1252"
AS_WESTERN = "regraft-western"
"""An error handler that reads undecodable bytes as Windows-1252, or else as Latin-1."""

_MARKS = {  # The mark of UTF-32 opens with that of UTF-16.
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
_CODE_PAGES = [
    *("cp1252", "cp1250", "cp1251", "cp1253", "cp1254", "cp1255", "cp1256", "cp1257", "cp874"),
    *("cp932", "gb18030", "cp949", "cp950", "euc_jp", "koi8_r", "cp850", "mac_roman"),
]
_WESTERN_SIGNS = "€£¥¢©®™°§«»‘’‚“”„…–—•·×÷±´¡¿ºª\xa0\xad"
_WESTERN_ALPHABETS = (
    *("àâæçéèêëîïôœùûüÿ", "äöüßé", "áéíñóúüç", "áâãàçéêíóôõúü", "àèéìíòóùú"),
    *("åäöéšž", "æøåé", "áðéíóúýþæö", "àçèéíïòóúü"),
)
_CONTROLS = bytes([*range(1, 9), *range(14, 26), *range(28, 32)])
_SAMPLE_BYTES = 1 << 16


def _read_as_western(error: UnicodeError) -> tuple[str, int]:
    if not isinstance(error, UnicodeDecodeError):
        raise error
    byte = error.object[error.start : error.start + 1]
    return byte.decode(WESTERN, "ignore") or byte.decode("latin-1"), error.start + 1


codecs.register_error(AS_WESTERN, _read_as_western)


def find_encoding(stream: Stream, notes: Notes, glance: bool = False) -> tuple[str, str]:
    """The encoding and its error handler. Anything short of certain is noted.

    A `glance` goes by the head alone.
    """
    head = stream.head
    wide = next((name for mark, name in _MARKS.items() if head.startswith(mark)), None)
    if wide := wide or _unmarked_utf16(head):
        return wide, "strict"
    controls = len(head) - len(head.translate(None, _CONTROLS))
    if controls > max(2, len(head) // 20) and not head.isascii():
        raise notes.error("is not text, nor a format that regraft reads. Save it as CSV.")
    glance = glance or stream.once
    faulty, has_utf8 = _survey([head] if glance else stream.chunks(), notes, glance)
    if not faulty:
        return "utf-8", "strict"
    if has_utf8:
        for line in faulty:
            notes.remark("bytes that are not UTF-8 like the rest were read as Windows-1252", line)
        return "utf-8", AS_WESTERN
    encoding = guess_code_page(b"\n".join(faulty.values()))
    if encoding is None:
        raise notes.error(
            "is not UTF-8, and no other encoding fits. Name it with --encoding.", min(faulty)
        )
    notes.say(f"is not UTF-8 and was read as {encoding}. If letters look wrong, use --encoding.")
    return encoding, AS_WESTERN if encoding == WESTERN else "strict"


def guess_code_page(sample: bytes) -> str | None:
    if _is_western(sample.decode(WESTERN, AS_WESTERN)):
        return WESTERN
    for encoding in ("cp932", "euc_jp"):  # Kana give Japanese away where detectors see Korean.
        wide = [c for c in sample.decode(encoding, "replace") if not c.isascii()]
        if sum("\u3041" <= c <= "\u30ff" for c in wide) > len(wide) / 4:
            return encoding
    from charset_normalizer import from_bytes

    matches = list(from_bytes(sample, cp_isolation=_CODE_PAGES, preemptive_behaviour=False))
    if not matches:
        return None
    best = matches[0]
    tied = [m for m in matches if (m.chaos, m.coherence) == (best.chaos, best.coherence)]
    names = {name for match in tied for name in match.could_be_from_charset}
    return next((name for name in _CODE_PAGES if name in names), best.encoding)


def _is_western(text: str) -> bool:
    """Whether the accents are sparse and of one western language.

    Detectors are unsure with so little to go on, and this is by far the commonest case.
    """
    unusual = [c for c in text if c > "\x7f" and c not in _WESTERN_SIGNS]
    letters = [c.lower() for c in unusual]
    if not letters:
        return True
    if re.search(r"[À-ÿ]{4}", text) or len(re.findall(r"[a-z][À-Þ‘‚„…•™]+[a-z]", text)) > 2:
        return False
    if any(not unicodedata.name(c, "").startswith("LATIN") for c in set(unusual)):
        return sum(not c.isalpha() or c in "ƒˆ" for c in unusual) * 50 < len(unusual)
    fit = max(sum(c in alphabet for c in letters) for alphabet in _WESTERN_ALPHABETS)
    return fit >= 0.9 * len(letters) or len(letters) * 25 < len(text)


def _unmarked_utf16(head: bytes) -> str | None:
    even, odd = head[::2].count(0), head[1::2].count(0)
    if max(even, odd) < max(2, len(head) // 50) or min(even, odd) * 5 > max(even, odd):
        return None
    return "utf-16-le" if odd > even else "utf-16-be"


def _survey(chunks: Iterable[bytes], notes: Notes, partial: bool) -> tuple[dict[int, bytes], bool]:
    """A sample of the lines that are not UTF-8, and whether more lines are evidently UTF-8."""
    faulty: dict[int, bytes] = {}
    sampled = sound = 0
    line, pending = 1, b""
    for chunk in chunks:
        block = pending + chunk
        if b"\0" in block:
            raise notes.error(
                "holds a NUL byte, so it is damaged or is not text. Export it again.",
                line + block.count(b"\n", 0, block.index(b"\0")),
            )
        pending = b""
        if not block.isascii() and sampled < _SAMPLE_BYTES:
            try:
                text, used = codecs.utf_8_decode(block, "strict", False)
                sound += used - len(text)
                pending = block[used:]
            except UnicodeDecodeError:
                for number, content in enumerate(block.split(b"\n"), line):
                    if content.isascii() or sampled >= _SAMPLE_BYTES:
                        continue
                    if _is_utf8(content):
                        sound += 1
                    else:
                        faulty[number] = content[:_SAMPLE_BYTES]
                        sampled += len(content)
        line += block.count(b"\n")
    if pending and not partial:
        if sound and not faulty:
            raise notes.error("ends within a character, so it is cut off. Copy it again.", line)
        faulty.setdefault(line, pending)
    return faulty, sound >= max(1, len(faulty) / 2)


def _is_utf8(content: bytes) -> bool:
    try:
        content.decode()
    except UnicodeDecodeError:
        return False
    return True
