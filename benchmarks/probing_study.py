"""Liu et al.'s study: BERT-base, a small encoder beside its twins, GPT-2, and the four probes.

Each study is one call of `regraft.probe`. Finished ones are kept in the folder, and a stopped one
resumes. Peak memory counts mapped files too, and is that of the whole process, so measure one
study at a time.
"""

import resource
from pathlib import Path

from common import MINILM, parser

import regraft

STUDIES = {
    "bert": {"encoder": "google-bert/bert-base-cased"},
    "small": {"encoder": [MINILM, f"untrained:{MINILM}", f"embeddings:{MINILM}"]},
    "gpt2": {"encoder": "openai-community/gpt2", "task": ["pos", "ps-role", "syntax-label"]},
    "probes": {
        "encoder": MINILM,
        "task": ["ner", "ged", "conjunct", "great-grandparent"],
        "layers": 3,
        "probe": ["linear", "mlp", "lstm", "bilstm"],
    },
}


def main() -> None:
    command = parser(__doc__)
    command.add_argument("folder", type=Path, help="where the runs are kept")
    command.add_argument("studies", nargs="*", help=f"of {', '.join(STUDIES)}; all by default")
    command.add_argument("--dtype", default="float32", help="bfloat16 is quicker on some CPUs")
    arguments = command.parse_args()
    for name in arguments.studies or STUDIES:
        out = arguments.folder / name
        if out.exists():
            continue
        shared = {"corpora": arguments.corpora, "dtype": arguments.dtype, "device": "cpu"}
        seconds = regraft.probe("probing", out=out, **shared, **STUDIES[name]).results.seconds
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
        print(
            f"{name}: {out / 'report.html'}; extraction {seconds['extract']:.0f} s, fitting "
            f"{seconds['fit']:.0f} s, in all {seconds['total']:.0f} s; peak memory {peak:.1f} GB",
            flush=True,
        )


if __name__ == "__main__":
    main()
