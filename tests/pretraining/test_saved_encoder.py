import tiny
import torch

import regraft
from regraft.encoders.anatomy import run_sample
from regraft.models.language import LanguageModel


def test_the_original_transformer_loads_as_it_was_trained(load, tmp_path, monkeypatch):
    """transformers does not save its sinusoids, so training must not move them."""
    save, trained = LanguageModel.save, []

    def watched(model, folder):
        trained.extend(layer.detach() for layer in run_sample(model.encoder.eval()))
        save(model, folder)

    monkeypatch.setattr(LanguageModel, "save", watched)
    pairs = [{"en": row["text"], "xx": row["text"][::-1]} for row in tiny.rows("class", 200)]
    sizes = {"layers": 1, "width": 16, "heads": 2, "window": 32, "vocabulary": 300}
    options = {"text": ["en", "xx"], "steps": 2, "batch_size": 4, "quiet": True, **sizes}
    run = regraft.pretrain("transformer", data=pairs, out=tmp_path / "run", **options)
    torch.testing.assert_close(run_sample(load(run.folder)), trained)
