import importlib.util
import sys
from collections.abc import Sized

import pytest

from regraft import InputError
from regraft.core.plugins import code_of, is_plugin, load_plugin

HEAD = "from collections.abc import Sized\n"
ONE = HEAD + "class One(Sized):\n    def __len__(self): return 1\n"
TWO = ONE + "class Two(One): pass\n"


@pytest.mark.parametrize(
    ("spec", "expected"),
    [
        ("mine.py", True),
        ("a b/mine.py:One", True),
        (r"C:\work\mine.py", True),
        (r"C:\work\MINE.PY:One", True),
        ("lstm", False),
        ("masked:0.5", False),
        (r"C:\old.py\model", False),
    ],
)
def test_what_names_a_plugin(spec, expected):
    assert is_plugin(spec) == expected


def test_a_class_is_found_alone_or_by_name(tmp_path):
    dataclass = "import dataclasses\n@dataclasses.dataclass\nclass Other:\n    size: 'int'\n"
    (file := tmp_path / "mine.py").write_text(ONE + dataclass, encoding="utf-8-sig")
    assert load_plugin(str(file), Sized) is load_plugin(f"{file}:One", Sized)
    file.write_text(TWO)
    assert load_plugin(f"{file}:Two", Sized).__name__ == "Two"
    assert [each.name for each in tmp_path.iterdir()] == ["mine.py"]


@pytest.mark.parametrize(
    ("source", "suffix", "message"),
    [
        (TWO, "", "defines One, Two. Name one"),
        (TWO, ":Twoo", "Did you mean 'Two'"),
        (HEAD, "", "defines no subclass of Sized"),
        (HEAD + "class Half(Sized): pass", "", "Half must define __len__"),
        (HEAD + "class (:", "", "line 2: cannot be imported: invalid syntax"),
        (ONE + "import no_such_module", "", "line 4: .*ModuleNotFoundError"),
        ("import json\ndef f():\n    json.loads('x')\nf()", "", "line 3: .*JSONDecodeError"),
        ("raise SystemExit(3)", "", "line 1: .*SystemExit"),
    ],
)
def test_a_faulty_file(source, suffix, message, tmp_path):
    (file := tmp_path / "mine.py").write_text(source)
    for _ in range(2):
        with pytest.raises(InputError, match=rf"mine\.py.*{message}"):
            load_plugin(f"{file}{suffix}", Sized)


def test_a_missing_file(tmp_path):
    (tmp_path / "mine.py").touch()
    with pytest.raises(InputError, match=r"cannot be read.*Did you mean"):
        load_plugin(str(tmp_path / "mien.py"), Sized)


@pytest.fixture
def script(tmp_path, monkeypatch):
    def run(source):
        (file := tmp_path / "script.py").write_text(source)
        module = importlib.util.module_from_spec(
            importlib.util.spec_from_file_location("__main__", file)
        )
        monkeypatch.setitem(sys.modules, "__main__", module)
        module.code_of = code_of
        module.__spec__.loader.exec_module(module)
        return module

    return run


def test_a_class_from_a_script_comes_with_its_file(script, tmp_path):
    module = script(ONE + "if __name__ == '__main__':\n    code = code_of(One)\n")
    assert module.code.content == (tmp_path / "script.py").read_bytes()


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (ONE + "code_of(One)", "line 4: would run again"),
        (ONE + "def f():\n    from . import x\ncode_of(One)", "line 5: has a relative import"),
        (
            "def f():\n    class Inner: pass\n    code_of(Inner)\nf()",
            "not defined at the top level",
        ),
        (ONE + "del __file__\ncode_of(One)", "not defined at the top level of a Python file"),
    ],
)
def test_a_class_that_a_copy_would_not_give_back_is_refused(source, message, script):
    with pytest.raises(InputError, match=message):
        script(source)
