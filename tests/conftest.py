import os
import signal
from functools import cache
from pathlib import Path

import pytest

os.environ.setdefault("OMP_NUM_THREADS", "1")  # Tiny models only lose by threads.

SHARED = Path(__file__).resolve().parents[2] / "shared" / "data"


@pytest.fixture(scope="session")
def shared():
    if not SHARED.is_dir():
        pytest.skip("the public corpora are not in ../shared/data")
    return SHARED


@pytest.fixture(scope="session", autouse=True)
def _away_from_the_real_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("REGRAFT_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.delenv("REGRAFT_CACHE_LIMIT", raising=False)
        yield


@pytest.fixture(autouse=True)
def _ctrl_c_interrupts():
    """A job in the background starts with Ctrl-C ignored."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


@pytest.fixture(scope="session", autouse=True)
def _one_precision_on_every_cpu():
    """Scores must not depend on the machine. The loop's own tests ask for half precision."""
    import torch

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(torch.cpu, "get_capabilities", dict, raising=False)
        yield


@pytest.fixture
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("REGRAFT_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture(scope="session")
def encoder_folder(tmp_path_factory):
    """From a family's name to the folder of a tiny random model of it."""
    import tiny

    return cache(lambda family: tiny.save_encoder(family, tmp_path_factory.mktemp("m") / family))


@pytest.fixture(scope="session")
def load():
    import torch

    from regraft.encoders.loading import Loading, load_encoder
    from regraft.encoders.sources import locate

    def load(name, allow_pickle=False, **how):
        source = locate(str(name), allow_pickle=allow_pickle)
        return load_encoder(source, Loading(device=torch.device("cpu"), **how))

    return load


@pytest.fixture(scope="session")
def published(load):
    """Loads a model from huggingface.co, or skips."""
    from regraft import InputError
    from regraft.encoders.sources import locate

    def fetch(name, **how):
        try:
            locate(name)
        except InputError as error:
            if os.environ.get("CI") and "cannot be reached" in str(error):
                raise
            pytest.skip(f"{name}: {error}")
        return load(name, **how)

    return fetch
