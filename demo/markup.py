"""The page's own HTML. Whatever a visitor named is escaped."""

from pathlib import Path

import jinja2

from demo import limits

_TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
)


def render(template: str, **values: object) -> str:
    return _TEMPLATES.get_template(f"{template}.html.jinja").render(limits=limits, **values)


def part(macro: str, *arguments: object) -> str:
    """One of templates/parts.html.jinja."""
    return str(getattr(_TEMPLATES.get_template("parts.html.jinja").make_module({"limits": limits}), macro)(*arguments))
