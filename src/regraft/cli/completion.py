"""A script by which a shell completes commands and flags, and elsewhere the names of files.

cyclopts' own scripts offer files only for a `Path`, and few arguments here are sure to be one.
"""

from collections.abc import Mapping

from cyclopts import App

from regraft.core.errors import require_choice

Flags = Mapping[str, list[str]]
"""Of each command."""


def script(app: App, shell: str) -> str:
    require_choice("--completion", shell, _SHELLS)
    flags = {
        command: [
            *(
                name
                for argument in app[command].assemble_argument_collection(
                    default_parameter=app.default_parameter
                )
                for name in argument.names
                if argument.show and name.startswith("--")
            ),
            "--help",
        ]
        for command in app
        if not command.startswith("-")
    }
    return _SHELLS[shell](flags)


def _bash(flags: Flags) -> str:
    cases = "\n".join(f'      {name}) known="{" ".join(own)}" ;;' for name, own in flags.items())
    return f"""_regraft() {{
  local word="${{COMP_WORDS[COMP_CWORD]}}" known=""
  if [[ $COMP_CWORD -eq 1 ]]; then
    known="{" ".join(flags)} --help --version"
  elif [[ $word == -* ]]; then
    case "${{COMP_WORDS[1]}}" in
{cases}
    esac
  fi
  COMPREPLY=($(compgen -W "$known" -- "$word"))
}}
complete -o default -F _regraft regraft"""


def _zsh(flags: Flags) -> str:
    cases = "\n".join(f"      {name}) compadd -- {' '.join(own)} ;;" for name, own in flags.items())
    return f"""_regraft() {{
  if (( CURRENT == 2 )); then
    compadd -- {" ".join(flags)} --help --version
  elif [[ $PREFIX == -* ]]; then
    case $words[2] in
{cases}
    esac
  else
    _files
  fi
}}
(( $+functions[compdef] )) || {{ autoload -U compinit && compinit; }}
compdef _regraft regraft"""


def _fish(flags: Flags) -> str:
    lines = [f"complete -c regraft -n __fish_use_subcommand -f -a '{' '.join(flags)}'"]
    for name, own in flags.items():
        options = " ".join(f"-l {each.removeprefix('--')}" for each in own)
        lines.append(f"complete -c regraft -n '__fish_seen_subcommand_from {name}' {options}")
    return "\n".join(lines)


_SHELLS = {"bash": _bash, "zsh": _zsh, "fish": _fish}
