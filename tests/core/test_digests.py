import hashlib
import os

import pytest

from regraft.core import digests
from regraft.core.digests import file_digest


def sha(content):
    return hashlib.sha256(content).hexdigest()


@pytest.fixture
def reads(monkeypatch):
    made, read = [], digests._read
    monkeypatch.setattr(digests, "_read", lambda path: made.append(path) or read(path))
    return made


def test_a_file_of_the_hub_is_read_only_if_written_since_it_came(tmp_path, reads):
    blob, link = tmp_path / "blobs" / sha(b"weights"), tmp_path / "model.safetensors"
    blob.parent.mkdir()
    blob.write_bytes(b"weights")
    link.symlink_to(blob)
    assert (file_digest(link), reads) == (sha(b"weights"), [])
    link.write_bytes(b"altered")
    os.utime(blob, (0, link.lstat().st_mtime + 1))
    assert file_digest(link) == sha(b"altered")


def test_a_settled_file_is_read_once_until_it_changes(tmp_path, reads, monkeypatch):
    monkeypatch.setattr(digests, "SETTLED_SECONDS", -1)
    (path := tmp_path / "weights").write_bytes(b"one")
    assert [file_digest(path), file_digest(path), len(reads)] == [sha(b"one"), sha(b"one"), 1]
    path.write_bytes(b"two")
    os.utime(path, (0, 0))
    assert file_digest(path) == sha(b"two")


def test_a_file_just_written_is_always_read(tmp_path, reads):
    (path := tmp_path / "weights").write_bytes(b"one")
    assert [file_digest(path), file_digest(path), len(reads)] == [sha(b"one"), sha(b"one"), 2]
