"""The documents that queries are searched in."""

import json
from dataclasses import dataclass
from pathlib import Path

from regraft.core.errors import InputError

DOCUMENTS = "documents.jsonl"
ITSELF = -1
"""The grade of a document that is the query itself, and so is passed over."""


@dataclass(frozen=True)
class Documents:
    source: str
    ids: list[str]
    texts: list[str]
    """Empty where a saved model keeps none."""

    def __len__(self) -> int:
        return len(self.ids)


def write_documents(folder: Path, documents: Documents, *, with_text: bool) -> None:
    with (folder / DOCUMENTS).open("w", encoding="utf-8", newline="\n") as file:
        for name, text in zip(documents.ids, documents.texts, strict=True):
            entry = {"id": name, "text": text} if with_text else {"id": name}
            file.write(json.dumps(entry, ensure_ascii=False) + "\n")


def saved_documents(folder: Path) -> Documents:
    documents = Documents(str(folder / DOCUMENTS), [], [])
    try:
        with (folder / DOCUMENTS).open(encoding="utf-8", newline="\n") as file:
            for entry in map(json.loads, file):
                documents.ids.append(entry["id"])
                documents.texts.extend([entry["text"]] if "text" in entry else [])
    except (OSError, ValueError, LookupError, TypeError) as error:
        raise InputError(
            "is missing or damaged. Copy the model's folder again.", file=documents.source
        ) from error
    return documents
