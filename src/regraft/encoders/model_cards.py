"""What a model's card says: its licence, and the prompts that it asks for."""

import re
from pathlib import Path

import yaml

_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(.*?)\n---[ \t]*$", re.DOTALL | re.MULTILINE)
# Benchmark results can fill thousands of lines, which are slow to parse.
_CARD_RESULTS = re.compile(r"^model-index:.*(\n([ \t-].*)?$)*", re.MULTILINE)
_CARD_PROMPTS = {  # What a card asks for, where the files do not say. The first is for features.
    r"(^|/|--)(multilingual-)?e5-(small|base|large)(-v2|-unsupervised)?$": {
        "query": "query: ",
        "document": "passage: ",
    },
    r"(^|/|--)(nomic-embed-text|modernbert-embed)": {
        "classification": "classification: ",
        "query": "search_query: ",
        "document": "search_document: ",
    },
}


def card_prompts(name: str) -> dict[str, str]:
    """Known by the model's name or folder, as a card gives them only in prose."""
    bare = Path(name.partition("@")[0]).as_posix().lower()
    return next((each for rule, each in _CARD_PROMPTS.items() if re.search(rule, bare)), {})


def stated_licence(card: Path) -> str | None:
    """A card that cannot be read states none: that is no reason to refuse the model."""
    try:
        found = _FRONT_MATTER.match(card.read_text(encoding="utf-8-sig", errors="replace"))
        fields = yaml.safe_load(_CARD_RESULTS.sub("", found[1])) if found else None
    except (OSError, ValueError, yaml.YAMLError):
        return None
    if not isinstance(fields, dict):
        return None
    stated = fields.get("license")
    if stated in (None, "other"):  # The hub's word for a licence that is not on its list.
        stated = fields.get("license_name") or stated
    names = stated if isinstance(stated, list) else [stated]
    return ", ".join(name for name in names if isinstance(name, str) and name != "unknown") or None
