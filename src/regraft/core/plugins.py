"""Classes from a user's own Python file. A copy that comes with a model runs only with consent."""

import ast
import hashlib
import inspect
import os
import re
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import TypeVar

from regraft.core import progress
from regraft.core.cache import cache_folder
from regraft.core.errors import InputError, reason, suggestion

T = TypeVar("T")
TRUST = "REGRAFT_TRUST"
_SPEC = re.compile(r"(.+\.py)(?::([^:/\\]*))?", re.IGNORECASE)
_CODE = "__regraft_code__"


@dataclass(frozen=True)
class Code:
    """A file as it was when it ran, whatever has become of it since."""

    path: Path
    content: bytes

    @property
    def digest(self) -> str:
        return hashlib.sha256(self.content).hexdigest()


def is_plugin(spec: str) -> bool:
    """Whether it is written `my_file.py` or `my_file.py:Name`."""
    return bool(_SPEC.fullmatch(spec))


def load_plugin(spec: str, base: type[T]) -> type[T]:
    """Runs the file: to name it is to consent."""
    if not (parts := _SPEC.fullmatch(spec)):
        raise InputError(f"{spec!r} names no Python file. Write my_file.py or my_file.py:Name.")
    code = _read(Path(parts[1]).expanduser())
    return _subclass(_run(code), code.path, parts[2], base)


def load_trusted(path: Path, name: str, base: type[T]) -> type[T]:
    """From a file that came with a model."""
    code = _read(path)
    allowed = re.split(r"[\s,]+", os.environ.get(TRUST, "").lower())
    if code.digest not in allowed and not _consent(code).is_file():
        raise InputError(
            "is Python code that the model needs, and has not been trained with on this machine. "
            f"Read it, and if you trust it, set {TRUST}={code.digest}",
            file=path,
        )
    return _subclass(_run(code), path, name, base)


def trust(code: Code) -> None:
    """Let copies of this very file run on this machine from now on."""
    try:
        _consent(code).parent.mkdir(parents=True, exist_ok=True)
        _consent(code).touch()
    except OSError as error:
        progress.warn(
            f"{cache_folder()} cannot be written ({error.strerror}), so a model that holds "
            f"{code.path.name} will load only with {TRUST}={code.digest}"
        )


def code_of(own: type) -> Code:
    """The file that defines a class, if a copy of it would define the class again."""
    module = sys.modules.get(own.__module__)
    path = Path(getattr(module, "__file__", None) or "")
    loaded: Code | None = getattr(module, _CODE, None)
    if getattr(module, own.__qualname__, None) is not own or not (loaded or path.is_file()):
        raise InputError(
            f"{own.__name__} cannot be saved with a model, as it is not defined at the top level "
            "of a Python file. Move it to one, and import it from there."
        )
    if loaded:
        return loaded
    code = _read(path)
    with blamed(path, "cannot be read as Python"):
        tree = ast.parse(code.content, path)
    for node in ast.walk(tree):
        if isinstance(node, ast.ImportFrom) and node.level:
            raise InputError(
                "has a relative import, which would fail in the copy that is saved with the "
                "model. Import by the full name.",
                file=path,
                line=node.lineno,
            )
    if line := _running_unguarded(tree, module):
        raise InputError(
            f"would run again whenever the model loads {own.__name__} from its copy of this file. "
            'Put it under `if __name__ == "__main__":`, or move the class to a file of its own.',
            file=path,
            line=line,
        )
    return code


@contextmanager
def blamed(path: Path, what: str) -> Iterator[None]:
    """Reports an exception as a mistake in that file, at the last of its lines to run."""
    try:
        yield
    except InputError:
        raise
    except (Exception, SystemExit) as error:
        frames = traceback.extract_tb(error.__traceback__)
        lines = [frame.lineno for frame in frames if Path(frame.filename) == path]
        cause = reason(error)
        if isinstance(error, SyntaxError) and not lines:
            lines, cause = [error.lineno], f"{error.msg}."
        line = lines[-1] if lines else None
        raise InputError(f"{what}: {cause}", file=path, line=line) from error


def _consent(code: Code) -> Path:
    return cache_folder() / "trusted" / code.digest


def _read(path: Path) -> Code:
    try:
        return Code(path, path.read_bytes())
    except OSError as error:
        near = suggestion(str(path), map(str, path.parent.glob("*.py")))
        raise InputError(f"cannot be read: {error.strerror}.{near}", file=path) from error


def _run(code: Code) -> ModuleType:
    """The bytes that were hashed are the ones that run, once in a process."""
    identity = hashlib.sha256(os.fsencode(code.path) + code.content).hexdigest()
    name = f"regraft_plugin_{identity[:16]}"
    if name not in sys.modules:
        module = sys.modules[name] = ModuleType(name)  # Dataclasses look for it there.
        vars(module).update({"__file__": str(code.path), _CODE: code})
        try:
            with blamed(code.path, "cannot be imported"):
                exec(compile(code.content, code.path, "exec", dont_inherit=True), vars(module))
        except BaseException:
            del sys.modules[name]
            raise
    return sys.modules[name]


def _subclass(module: ModuleType, path: Path, name: str | None, base: type[T]) -> type[T]:
    found = {
        key: value
        for key, value in vars(module).items()
        if isinstance(value, type) and issubclass(value, base) and value is not base
    }
    kind = f"subclass of {base.__name__}"
    if name and name not in found:
        raise InputError(f"has no {kind} named {name!r}.{suggestion(name, found)}", file=path)
    own = [key for key, value in found.items() if value.__module__ == module.__name__]
    names = [name] if name else [key for key in own if not inspect.isabstract(found[key])] or own
    if not names:
        raise InputError(f"defines no {kind}. Add one.", file=path)
    if len(names) > 1:
        raise InputError(
            f"defines {', '.join(names)}. Name one, as in {path}:{names[0]}", file=path
        )
    chosen = found[names[0]]
    if missing := sorted(getattr(chosen, "__abstractmethods__", ())):
        raise InputError(f"{names[0]} must define {', '.join(missing)}.", file=path)
    return chosen


def _running_unguarded(tree: ast.Module, module: ModuleType | None) -> int | None:
    """The line of the module's top level that led here, unless an import would pass it by."""
    frame = inspect.currentframe()
    while frame and not (frame.f_code.co_name == "<module>" and frame.f_globals is vars(module)):
        frame = frame.f_back
    if frame is None:
        return None
    for statement in tree.body:
        guard = isinstance(statement, ast.If) and "__main__" in ast.unparse(statement.test)
        if guard and statement.lineno <= frame.f_lineno <= (statement.end_lineno or 0):
            return None
    return frame.f_lineno
