import json
from importlib import metadata

import pytest

from regraft import InputError
from regraft.core.extras import require_extra

GIT = {"vcs_info": {"vcs": "git", "commit_id": "abc"}}


@pytest.mark.parametrize(
    ("origin", "requirement"),
    [
        ({"url": "file:///dist/r.whl"}, "/dist/r.whl[onnx]"),
        ({"url": "https://example.org/r.whl"}, "regraft[onnx] @ https://example.org/r.whl"),
        ({"url": "file:///clone", **GIT}, "regraft[onnx] @ git+file:///clone@abc"),
        ({"url": "https://example.org/r", **GIT}, "regraft[onnx] @ git+https://example.org/r@abc"),
    ],
)
def test_a_missing_extra_is_added_from_where_regraft_came(origin, requirement, monkeypatch):
    monkeypatch.setattr(metadata.PathDistribution, "read_text", lambda *_: json.dumps(origin))
    with pytest.raises(InputError) as error:
        require_extra("absent", "onnx", "export")
    assert f'pip install "{requirement}"' in str(error.value)
