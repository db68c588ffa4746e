"""The metrics log: a line of JSON for each step and evaluation, and TensorBoard if asked."""

import json
import math
import shutil
from pathlib import Path
from typing import Any

from regraft.core.extras import import_extra
from regraft.core.files import write_text

METRICS = "metrics.jsonl"


def keep_log(folder: Path, kept: Path) -> None:
    """Copy what was logged in `folder`, without the checkpoints."""
    for path in [*folder.glob(METRICS), *folder.glob("events.out.*")]:
        kept.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, kept / path.name)


class Log:
    def __init__(self, folder: Path, after_step: int, *, tensorboard: bool) -> None:
        """Drops what a stopped run logged past its last checkpoint."""
        path = folder / METRICS
        lines = path.read_text(encoding="utf-8").splitlines(keepends=True) if path.exists() else []
        whole = [line for line in lines if line.endswith("}\n")]
        write_text(path, "".join(line for line in whole if json.loads(line)["step"] <= after_step))
        self._file = path.open("a", encoding="utf-8", newline="\n", buffering=1)
        self._board: Any = None
        if tensorboard:
            module = import_extra("torch.utils.tensorboard", "tensorboard", "--tensorboard")
            self._board = module.SummaryWriter(folder, purge_step=after_step + 1, flush_secs=10)

    def write(self, step: int, stage: str, **values: float) -> None:
        finite = {name: value for name, value in values.items() if math.isfinite(value)}
        self._file.write(json.dumps({"step": step, "stage": stage, **finite}) + "\n")
        if self._board:
            for name, value in finite.items():
                self._board.add_scalar(name, value, step)

    def close(self) -> None:
        self._file.close()
        if self._board:
            self._board.close()
