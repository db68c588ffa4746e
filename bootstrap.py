"""Run a command in the project's own environment, making that environment first if need be.

python3 bootstrap.py regraft probe examples/tickets.csv
python3 bootstrap.py pytest
"""

import hashlib
import os
import shutil
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
ENVIRONMENT = ROOT / ".venv"
PROGRAMS = ENVIRONMENT / ("Scripts" if os.name == "nt" else "bin")
TESTED_TORCH = "torch==2.13.0"


def install(extra: str) -> None:
    wanted = hashlib.sha256((ROOT / "pyproject.toml").read_bytes()).hexdigest()
    stamp = ENVIRONMENT / f"installed-{extra}"
    if stamp.is_file() and stamp.read_text() == wanted:
        return
    print(f"Installing regraft in {ENVIRONMENT}. This takes a few minutes, once.", file=sys.stderr)
    if not shutil.which("pip", path=PROGRAMS):
        venv.create(ENVIRONMENT, with_pip=True)
    pip = [str(PROGRAMS / "python"), "-m", "pip", "install", "--quiet", "--quiet"]
    for packages in ([TESTED_TORCH], ["--editable", f"{ROOT}[{extra}]"]):
        if subprocess.call(pip + packages, stdout=sys.stderr):
            sys.exit(f"Could not install {packages[-1]}.")
    stamp.write_text(wanted)


def main(command: list[str]) -> int:
    if not command:
        sys.exit(__doc__)
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit("regraft needs Python 3.11 or newer.")
    install("all" if command[0] == "regraft" else "dev")
    path = os.pathsep.join([str(PROGRAMS), os.environ.get("PATH", "")])
    program = shutil.which(command[0], path=path) or sys.exit(f"There is no {command[0]}.")
    try:
        return subprocess.call([program, *command[1:]], env=os.environ | {"PATH": path})
    except KeyboardInterrupt:
        return 130


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
