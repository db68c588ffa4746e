"""A hub that serves a model's files, and does not list its tree."""

import shutil
from types import SimpleNamespace

import huggingface_hub
import pytest

from regraft import InputError
from regraft.encoders.sources import locate


@pytest.fixture
def mirror(encoder_folder, tmp_path, monkeypatch):
    held = encoder_folder("bert")
    names = [*(each.name for each in held.iterdir()), "pytorch_model.bin", "onnx/config.json"]
    served = SimpleNamespace(commits=["one"] * len(names), asked=[], revisions=[])

    def no_tree(*given, **named):
        error = OSError("Not Found")
        error.response = SimpleNamespace(status_code=404)
        raise error

    def download(repository, name, revision):
        served.asked.append(name)
        served.revisions.append(revision)
        (folder := tmp_path / served.commits.pop()).mkdir(exist_ok=True)
        return shutil.copy(held / name, folder)

    siblings = [SimpleNamespace(rfilename=name) for name in names]
    monkeypatch.setattr(huggingface_hub, "snapshot_download", no_tree)
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
    monkeypatch.setattr(
        huggingface_hub, "model_info", lambda *_, **__: SimpleNamespace(siblings=siblings)
    )
    return served


def test_the_files_are_fetched_one_by_one(mirror, encoder_folder, tmp_path):
    source = locate("someone/model")
    assert (source.folder, source.revision) == (tmp_path / "one", "one")
    assert sorted(mirror.asked) == sorted(each.name for each in encoder_folder("bert").iterdir())


def test_only_the_first_file_needs_the_hub_to_name_the_commit(mirror):
    locate("someone/model")
    assert (mirror.revisions[0], set(mirror.revisions[1:])) == (None, {"one"})


def test_files_of_two_commits_are_not_mixed(mirror):
    mirror.commits[-1] = "two"
    with pytest.raises(InputError):
        locate("someone/model")
