"""Pieces a second in `regraft pretrain`, beside transformers' Trainer with its stock collator.

A model of 4 layers, 256 wide, with 30,000 pieces, on Gutenberg's text packed into windows of 128,
32 to a step. The Trainer gets the same configuration, tokenizer and precision. Neither side is
timed on its first steps, and regraft's time has its evaluations in it. The peer needs
`pip install accelerate`.
"""

import gzip
import tempfile
import time
from pathlib import Path

import transformers
from common import parser

import regraft

WINDOW, BATCH, PIECES, WARM = 128, 32, 30_000, 10
PEERS = {
    "masked": ("bert", transformers.AutoModelForMaskedLM),
    "next-word": ("gpt2", transformers.AutoModelForCausalLM),
}


class Clock(transformers.TrainerCallback):
    def __init__(self) -> None:
        self.ends: list[float] = []

    def on_step_end(self, *arguments: object, **named: object) -> None:
        self.ends.append(time.perf_counter())


def packed(tokenizer: transformers.PreTrainedTokenizerFast, books: Path) -> list[dict]:
    with gzip.open(books / "melville-moby_dick.txt.gz", "rt", encoding="utf-8") as file:
        ids = tokenizer(" ".join(file.read().split()), add_special_tokens=False)["input_ids"]
    frame = tokenizer("")["input_ids"]
    room = WINDOW - len(frame)
    starts = range(0, len(ids) - room, room)
    return [{"input_ids": frame[:1] + ids[at : at + room] + frame[1:]} for at in starts]


def with_trainer(objective: str, model: Path, books: Path, steps: int, precision: str) -> float:
    tokenizer = transformers.AutoTokenizer.from_pretrained(model)
    settings = transformers.TrainingArguments(
        output_dir=model.parent.parent / "trainer",
        max_steps=steps,
        per_device_train_batch_size=BATCH,
        bf16=precision == "bfloat16",
        save_strategy="no",
        disable_tqdm=True,
        report_to="none",
        use_cpu=True,
    )
    clock = Clock()
    transformers.Trainer(
        model=PEERS[objective][1].from_config(transformers.AutoConfig.from_pretrained(model)),
        args=settings,
        train_dataset=packed(tokenizer, books),
        data_collator=transformers.DataCollatorForLanguageModeling(
            tokenizer, mlm=objective == "masked"
        ),
        callbacks=[clock],
    ).train()
    return (steps - WARM) * BATCH * WINDOW / (clock.ends[-1] - clock.ends[WARM - 1])


def main() -> None:
    command = parser(__doc__)
    command.add_argument("--precision", default="float32", choices=["float32", "bfloat16"])
    command.add_argument("--steps", type=int, default=30)
    arguments = command.parse_args()
    books = arguments.corpora / "text" / "gutenberg"
    for objective, (recipe, _) in PEERS.items():
        with tempfile.TemporaryDirectory() as folder:
            run = regraft.pretrain(
                recipe,
                data=books,
                size="mini",
                objective=objective,
                vocabulary=PIECES,
                window=WINDOW,
                batch_size=BATCH,
                steps=arguments.steps,
                precision=arguments.precision,
                device="cpu",
                out=Path(folder, "run"),
                quiet=True,
            )
            first, *_, last = run.results.training.curve
            ours = (last.step - first.step) * BATCH * WINDOW / (last.seconds - first.seconds)
            theirs = with_trainer(objective, run.model, books, arguments.steps, arguments.precision)
        print(
            f"{objective}: {ours:,.0f} against {theirs:,.0f}, or {ours / theirs:.2f}x", flush=True
        )


if __name__ == "__main__":
    main()
