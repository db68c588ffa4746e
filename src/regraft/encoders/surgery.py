"""Looking into, and cutting, a torch module whose layout is not known in advance."""

from collections.abc import Callable
from typing import Any, NamedTuple

from torch import Tensor, nn

Run = Callable[[], list[Tensor]]


def calls(root: nn.Module, run: Run) -> tuple[list[tuple[str, nn.Module, Any]], list[Tensor]]:
    """Each submodule that `run` calls, with its output, and what `run` returns."""
    made: list[tuple[str, nn.Module, Any]] = []

    def watch(name: str) -> Callable[[nn.Module, Any, Any], None]:
        return lambda module, inputs, output: made.append((name, module, output))

    hooks = [module.register_forward_hook(watch(name)) for name, module in root.named_modules()]
    try:
        return made, run()
    finally:
        for hook in hooks:
            hook.remove()


class Trace(NamedTuple):
    """What one run shows. Even a short one reads every weight, so it is worth keeping."""

    layers: list[Tensor]
    products: int
    """Multiply-adds for one position, in which weights that layers share count each time."""
    final_norm: str | None
    """The name of a norm that comes after the numbered blocks and acts on the top layer only."""


def trace(root: nn.Module, run: Run) -> Trace:
    made, layers = calls(root, run)
    products = sum(
        weight.numel()
        for _, module, _ in made
        if not isinstance(module, nn.Embedding)
        for weight in module.parameters(recurse=False)
        if weight.dim() > 1
    )
    norms = [name for name, module, _ in made if "norm" in type(module).__name__.lower()]
    after_blocks = norms and not any(part.isdigit() for part in norms[-1].split("."))
    final_norm = norms[-1] if after_blocks else None
    return Trace(layers, layers[-1].shape[-1] + products, final_norm)


def computed_weights(root: nn.Module) -> set[str]:
    """The weights that transformers computes by a formula, and may leave out of a checkpoint."""
    modules = root.named_modules(remove_duplicate=False)
    return {f"{name}.weight" for name, module in modules if hasattr(module, "create_weight")}


def bypass(module: nn.Module) -> None:
    """Make a module pass its input on. It keeps its weights, so the checkpoint stays whole."""
    module.register_forward_hook(lambda module, inputs, output: inputs[0])


def share_weights(source: nn.Module, target: nn.Module) -> None:
    """Give each part of `target` the very tensors of the part of that name in `source`."""
    for name, module in target.named_modules():
        twin = source.get_submodule(name)
        module._parameters.update({key: twin._parameters[key] for key in module._parameters})
        module._buffers.update({key: twin._buffers[key] for key in module._buffers})
        for key, value in vars(module).items():
            if isinstance(value, Tensor):
                vars(module)[key] = vars(twin)[key]
