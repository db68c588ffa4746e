"""`regraft generate`: its flags, and what it prints."""

from typing import TYPE_CHECKING, Annotated

from cyclopts import Group

import regraft
from regraft.cli import flags, output
from regraft.cli.flags import RUNNING, flag, keywords

if TYPE_CHECKING:
    from regraft import Generation

DECODING = Group("Decoding (greedy when left out)", sort_key=1)


def generate(
    model: Annotated[str, flag("A Hugging Face name, a folder, or a run of pretrain.")],
    prompt: Annotated[
        str,
        flag(
            "The text, with ___ for any blank. - reads a prompt from each line of standard input.",
            allow_leading_hyphen=True,
        ),
    ],
    /,
    *,
    code: Annotated[str | None, flag("A control code, or the language to write in.")] = None,
    length: Annotated[int | None, flag("The most pieces to write.")] = None,
    candidates: Annotated[int, flag("How many to show for a blank.")] = 5,
    json: Annotated[bool, flag("Print a line of JSON for each prompt.", "--json")] = False,
    beams: Annotated[int, flag("Search with this many.", group=DECODING)] = 1,
    length_penalty: Annotated[
        float, flag("Rank beams by log probability over length to this power.", group=DECODING)
    ] = 1.0,
    temperature: Annotated[
        float | None, flag("Sample, with the logits divided by this.", group=DECODING)
    ] = None,
    top_k: Annotated[
        int | None, flag("Sample from this many of the likeliest pieces.", group=DECODING)
    ] = None,
    top_p: Annotated[
        float | None, flag("Sample from the likeliest that have this share.", group=DECODING)
    ] = None,
    penalty: Annotated[
        float, flag("Discourage pieces that are in the text. CTRL's is 1.2.", group=DECODING)
    ] = 1.0,
    seed: Annotated[int, flag("Decides the samples.", group=RUNNING)] = 0,
    device: flags.Device = None,
    allow_pickle: flags.AllowPickle = False,
    quiet: flags.Quiet = False,
) -> None:
    """Continue a text, answer text with text, or fill a blank.

    Example: regraft generate gpt2 "The harbour was" --top-p 0.9
    """
    given = keywords(locals(), "prompt", "json")
    for generation in regraft.generate(prompt=_prompts(prompt), **given):
        if json:
            output.print_json(generation.to_dict())
        else:
            _print(generation, one_line=prompt == "-")


def _prompts(prompt: str) -> list[str]:
    if prompt != "-":
        return [prompt]
    from regraft.corpus.plain import aligned_lines
    from regraft.data.streams import open_stream
    from regraft.data.text import Text

    return list(aligned_lines(Text(open_stream(None), None)))


def _print(generation: "Generation", *, one_line: bool) -> None:
    text = generation.prompt * (generation.kind == "continuation") + generation.text
    output.print_lines([" ".join(text.splitlines()) if one_line else text])
    for number, candidates in enumerate(() if one_line else generation.blanks, 1):
        print()
        rows = [
            [each.text if each.text.strip() else repr(each.text), f"{each.probability:.4f}"]
            for each in candidates
        ]
        title = f"blank {number}" if generation.blanks[1:] else "candidate"
        output.print_table([title, "probability"], rows, left=(0,))
