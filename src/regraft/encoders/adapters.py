"""Bottleneck adapters: small residual networks on the outputs of an encoder's own modules."""

from collections.abc import Mapping
from pathlib import Path

import safetensors.torch
from torch import Tensor, nn

from regraft.core.errors import InputError

ADAPTERS = "adapters.safetensors"


class Adapter(nn.Module):
    """Starts as the identity."""

    def __init__(self, width: int, bottleneck: int) -> None:
        super().__init__()
        self.down, self.up = nn.Linear(width, bottleneck), nn.Linear(bottleneck, width)
        nn.init.zeros_(self.up.weight)
        nn.init.zeros_(self.up.bias)

    def forward(self, states: Tensor) -> Tensor:
        change: Tensor = self.up(nn.functional.gelu(self.down(states)))
        return states + change


class Adapters(nn.ModuleDict):
    """By the name of the module that each follows, with slashes for its dots."""

    def attach(self, root: nn.Module, adapters: Mapping[str, nn.Module] | nn.ModuleDict) -> None:
        """Those for modules that `root` lacks, as after a cut, are left out."""
        modules = {name.replace(".", "/"): module for name, module in root.named_modules()}
        for name, adapter in adapters.items():
            if (key := name.replace(".", "/")) in modules:
                self[key] = adapter.to(next(modules[key].parameters())).requires_grad_(False)
                modules[key].register_forward_hook(lambda _, __, out, after=adapter: after(out))

    def save(self, folder: Path) -> None:
        if len(self):
            (folder / ADAPTERS).write_bytes(safetensors.torch.save(self.state_dict()))

    def load(self, root: nn.Module, folder: Path) -> None:
        if not (path := folder / ADAPTERS).is_file():
            return
        try:
            weights = safetensors.torch.load(path.read_bytes())
            shapes = {
                name.removesuffix(".up.weight"): weight.shape
                for name, weight in weights.items()
                if name.endswith(".up.weight")
            }
            self.attach(root, {name: Adapter(*shape) for name, shape in shapes.items()})
            self.load_state_dict(weights)
        except (safetensors.SafetensorError, AttributeError, KeyError, RuntimeError) as error:
            raise InputError(
                "is damaged, or belongs to another encoder. Copy the folder again.", file=path
            ) from error
