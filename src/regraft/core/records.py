"""Versioned JSON files."""

import json
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from regraft.core.errors import InputError
from regraft.core.files import write_text


class Record(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)


R = TypeVar("R", bound=Record)


def write_record(path: Path, record: Record) -> None:
    write_text(path, json.dumps(record.model_dump(), indent=1, ensure_ascii=False) + "\n")


def read_record(path: Path, schema: type[R], newest_format: int) -> R:
    try:
        content = json.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror}.", file=path) from error
    except ValueError as error:
        line = getattr(error, "lineno", None)
        raise InputError("is damaged: it is not valid JSON.", file=path, line=line) from error
    stated = content.get("format") if isinstance(content, dict) else None
    if isinstance(stated, int) and stated > newest_format:
        raise InputError(
            f"has format {stated}, and this regraft reads up to {newest_format}. Upgrade regraft.",
            file=path,
        )
    try:
        return schema.model_validate(content)
    except ValidationError as error:
        first = error.errors()[0]
        field = ".".join(map(str, first["loc"]))
        raise InputError(f"is damaged at {field!r}: {first['msg']}.", file=path) from error
