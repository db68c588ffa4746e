"""What the page's templates and the cards' have in common."""

import jinja2

from regraft.reporting.intervals import ends
from regraft.reporting.verdict import megabytes, milliseconds


def new_environment(*, html: bool) -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("regraft.reporting"),
        autoescape=html,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=not html,
    )
    environment.filters.update(
        score="{:.1f}".format,
        range=ends,
        commas="{:,}".format,
        milliseconds=milliseconds,
        megabytes=megabytes,
    )
    return environment
