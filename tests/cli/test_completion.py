import shutil
import subprocess

import pytest

from regraft.cli import main

ASKING = {
    "bash": 'COMP_WORDS=({line}); COMP_CWORD={last}; _regraft; printf "%s\\n" "${{COMPREPLY[@]}}"',
    "fish": "complete --do-complete '{line}'",
}


@pytest.mark.parametrize("shell", ASKING)
@pytest.mark.parametrize(
    ("line", "offered"),
    [
        ("regraft pr", {"probe", "predict", "pretrain"}),
        ("regraft probe data.csv --no-ra", {"--no-race"}),
        ("regraft tune --stra", {"--strategy"}),
        ("regraft tune --no-", {"--no-crf", "--no-examples", "--no-header", "--no-quoting"}),
        ("regraft tune --em", set()),
        ("regraft cache --c", {"--clear"}),
    ],
)
def test_a_shell_completes_commands_and_flags(shell, line, offered, capsys):
    if not shutil.which(shell):
        pytest.skip(f"{shell} is not installed")
    main(["--completion", shell])
    asking = ASKING[shell].format(line=line, last=line.count(" "))
    script = f"{capsys.readouterr().out}\n{asking}"
    found = subprocess.run([shell, "-c", script], capture_output=True, text=True, check=True)
    assert set(found.stdout.split()) == offered


def test_a_mistyped_shell_gets_the_nearest(capsys):
    with pytest.raises(SystemExit):
        main(["--completion", "zhs"])
    assert "Did you mean 'zsh'?" in capsys.readouterr().err
