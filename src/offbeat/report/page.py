"""The page that every report is built on: a template, with its style and scripts inlined."""

import html
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import Any

import jinja2
import msgspec

from offbeat.io.atomic import StrPath, replacing

#: Okabe and Ito's colours, which the colour-blind can tell apart.
COLOURS = ("#d55e00", "#0072b2", "#009e73", "#cc79a7", "#b57d00", "#3d9bd1", "#555555")


@dataclass(frozen=True)
class Chart:
    """A Plotly figure as plain dicts; arrays and series may stand for lists.

    A template draws it with the `chart` macro. Pass every text that is not ours through `label`.
    """

    traces: list[dict[str, Any]]
    layout: dict[str, Any]

    def to_json(self) -> str:
        figure = {"data": self.traces, "layout": self.layout}
        return msgspec.json.encode(figure, enc_hook=_plain).decode()


@dataclass(frozen=True, repr=False)
class Page:
    """A finished report."""

    html: str
    #: The most open mode for its file, which shows users' histories; None keeps it private.
    file_mode: int | None = None

    @classmethod
    def render(cls, template: str, **values: Any) -> Page:
        """Fill a file in `templates/` that extends `page.html`. Values are escaped."""
        return cls(_templates().get_template(template).render(values))

    def save(self, path: StrPath) -> None:
        with replacing(path, self.file_mode) as draft:
            draft.write_text(self.html, encoding="utf-8")

    def _repr_html_(self) -> str:
        # A frame keeps the page's style and the notebook's apart.
        style = "width: 100%; height: 80vh; border: 0"
        source = html.escape(self.html)
        return f'<iframe sandbox="allow-scripts" style="{style}" srcdoc="{source}"></iframe>'


def label(text: object) -> str:
    """Text that Plotly shows as it is, where it would obey tags and `%{...}` placeholders."""
    return html.escape(str(text), quote=False).replace("%{", "&#37;{")


def _plain(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else value.to_list()


@cache
def _templates() -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("offbeat.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    script = files("plotly") / "package_data" / "plotly.min.js"
    templates.globals["plotly_script"] = script.read_text(encoding="utf-8")
    return templates
