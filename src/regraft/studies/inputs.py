"""The files that a study names: where they are, and what is in them."""

import hashlib
from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path

from regraft.core.digests import file_digest
from regraft.core.errors import InputError, require_choice
from regraft.core.plugins import is_plugin
from regraft.core.types import StrPath
from regraft.data.naming import name_and_source
from regraft.data.packed import locate
from regraft.jobs.arguments import several
from regraft.studies.study_file import StudyFile
from regraft.tasks.suite_file import as_list
from regraft.tasks.suites import MissingData

GivenInputs = StrPath | Sequence[StrPath] | Mapping[str, StrPath | Sequence[StrPath]] | None


class Inputs:
    """`$NAME` stands for the paths of `--input NAME=PATH`, or else for that input's default."""

    def __init__(self, file: StudyFile, roots: Sequence[Path], given: GivenInputs) -> None:
        self._declared, self._roots = file.inputs, roots
        self._given: dict[str, list[str]] = {}
        self._digests: dict[Path, str] = {}
        self.used: dict[str, list[str]] = {}
        """What each `$NAME` has stood for."""
        for each in spelled_inputs(given):
            name, source = name_and_source(each)
            if not self._declared:
                raise InputError("this study has no [inputs], so --input does not apply.")
            if name is None:
                name = next(iter(self._declared))
            require_choice("--input", name, self._declared)
            if not (found := self._found(str(source), [Path()])):
                raise InputError(f"there is no such file, for --input {name}.", file=str(source))
            self._given.setdefault(name, []).append(found)

    def paths(self, names: object) -> list[str]:
        """In full, each with any language that it was given."""
        if not all(isinstance(name, str) for name in several(names)):
            raise InputError(f"{names!r} is not a path, or a list of them.")
        return [path for name in several(names) for path in self._paths(name)]

    def if_file(self, name: object) -> object:
        """For a setting that names either a file or something built in."""
        if not isinstance(name, str):
            return name
        if name.startswith("$"):
            return self.paths(name)[0]
        path = name[: name.lower().rindex(".py") + 3] if is_plugin(name) else name
        found = self._found(path, self._roots) if "." in path or "/" in path else None
        return found + name.removeprefix(path) if found else name

    def stamped(self, value: object) -> object:
        """With each full path replaced by its content's digest, so that a move changes nothing."""
        if isinstance(value, list):
            return list(map(self.stamped, value))
        if isinstance(value, dict):
            return [[self.stamped(key), self.stamped(value[key])] for key in sorted(value)]
        if not isinstance(value, str):
            return value
        language, source = name_and_source(value)
        file, _, symbol = str(source).rpartition(":") if is_plugin(value) else (str(source), "", "")
        if not (path := Path(file)).is_absolute() or not path.exists():
            return value
        return [language, symbol, self.digest(path)]

    def digest(self, path: Path) -> str:
        """Names count too, since they say a file's split and language."""
        if path not in self._digests:
            digest = hashlib.sha256(path.name.encode(errors="replace"))
            if path.is_dir():
                digest.update("".join(map(self.digest, sorted(path.glob("[!.]*")))).encode())
            else:
                digest.update(bytes.fromhex(file_digest(path)))
            self._digests[path] = digest.hexdigest()
        return self._digests[path]

    def _paths(self, name: str) -> list[str]:
        if not name.startswith("$"):
            if found := self._found(name, self._roots):
                return [found]
            raise MissingData(
                f"there is no {self._roots[0] / name}. Put it there, or give its folder as --data."
            )
        require_choice("the input", name := name[1:], self._declared)
        declared = self._declared[name]
        usual = [self._found(each, self._roots) for each in as_list(declared.default)]
        if paths := self._given.get(name) or (all(usual) and list(filter(None, usual))):
            self.used[name] = paths
            return paths
        wanted = " and ".join(as_list(declared.default))
        raise MissingData(
            f"give --input {name}=PATH{declared.help and f': {declared.help}'}."
            + (wanted and f" Or give --data, a folder that has {wanted}.")
        )

    def _found(self, name: str, roots: Sequence[Path]) -> str | None:
        language, source = name_and_source(name)
        places = (locate(root / Path(str(source)).expanduser()) for root in roots)
        path = next(filter(None, places), None)
        return f"{language + '=' if language else ''}{path.absolute()}" if path else None


def spelled_inputs(given: GivenInputs) -> list[str]:
    """As the flags have them."""
    if isinstance(given, Mapping):
        pairs = [(f"{name}=", path) for name, paths in given.items() for path in several(paths)]
    else:
        pairs = [("", path) for path in several(given)]
    if not all(isinstance(path, str | PathLike) for _, path in pairs):
        raise InputError("a study's inputs are paths. Write the text to a file first.")
    return [f"{name}{path}" for name, path in pairs]
