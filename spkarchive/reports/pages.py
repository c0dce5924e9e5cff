"""HTML from the templates beside this module. Every value is escaped."""

from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from spkarchive.reports.wording import counted, duration, short_clock


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("spkarchive.reports"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.filters |= {"clock": short_clock, "counted": counted, "duration": duration}
    return environment


def page(template: str, **values: Any) -> str:
    return _environment().get_template(template).render(values)
