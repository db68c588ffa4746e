"""Markdown templates, with the filters that keep a user's text as text."""

import re
from functools import cache

import jinja2

from regraft.core.progress import printable
from regraft.reporting.templating import new_environment

_MARKUP = re.compile(r"[\\`*_\[\]<>&|~$#@]|:(?=\S)|(?<=www)\.|^[-+]", re.IGNORECASE)


def render(template: str, **values: object) -> str:
    return _environment().get_template(template).render(**values)


@cache
def _environment() -> jinja2.Environment:
    environment = new_environment(html=False)
    environment.filters.update(
        prose=_prose,
        code=_code,
        cell=lambda text: _code(text).replace("|", "\\|"),
        block=_block,
    )
    return environment


def one_line(text: str) -> str:
    return re.sub("[\n\u2028\u2029]", lambda match: ascii(match[0])[1:-1], printable(text))


def _prose(text: str) -> str:
    escaped = _MARKUP.sub(r"\\\g<0>", one_line(text).strip())
    return re.sub(r"^(\d+)([.)] )", r"\1\\\2", escaped)


def _fence(text: str, shortest: int) -> str:
    return "`" * max([shortest, *(len(run) + 1 for run in re.findall("`+", text))])


def _code(text: str) -> str:
    text = one_line(text)
    fence, space = _fence(text, 1), " " * ("`" in text)
    return f"{fence}{space}{text}{space}{fence}"


def _block(lines: list[str], language: str = "text") -> str:
    text = "\n".join(map(printable, lines))
    fence = _fence(text, 3)
    return f"{fence}{language}\n{text}\n{fence}"
