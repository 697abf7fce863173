"""The report as one HTML file that needs no network, and a plainer form for notebooks."""

import base64
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from edgebench.basics.files import write_atomically
from edgebench.basics.folders import cache_folder
from edgebench.report.charts.panels import detail_panels
from edgebench.report.charts.parts import FONT, PALETTE
from edgebench.report.charts.tradeoff import tradeoff_panels
from edgebench.report.columns import cells_of, columns_for, flag_of
from edgebench.report.contents import Contents
from edgebench.report.entries import Entry
from edgebench.report.figures import plural, printable
from edgebench.report.picture import chart_svg
from edgebench.report.setups import setup_of

if TYPE_CHECKING:
    import jinja2

ASSETS = Path(__file__).parent / "assets"
FILTERS = ("device", "backend", "format", "precision")
NOTEBOOK_ROWS = 40
MOST_SETUPS = 200


def page_text(contents: Contents) -> str:
    main, details = tradeoff_panels(contents), detail_panels(contents)
    choices = {field: sorted({getattr(entry.record, field) for entry in contents.drawn}) for field in FILTERS}
    data = {
        "theme": {name: f"var(--{name})" for name in PALETTE},
        "panels": [[vars(view) for view in panel.views] for panel in (*main, *details)],
        "entries": {entry.id: _card(entry) for entry in contents.drawn},
    }
    return (
        _templates()
        .get_template("page.html")
        .render(
            **_shared(contents),
            main=main,
            details=details,
            filters={field: values for field, values in choices.items() if len(values) > 1},
            setups=[setup_of(run) for run in contents.newest_first[:MOST_SETUPS]],
            palette=PALETTE,
            font=FONT,
            style=(ASSETS / "page.css").read_text("utf-8"),
            script=(ASSETS / "page.js").read_text("utf-8"),
            vega=_vega(),
            data=data,
        )
    )


def notebook_text(contents: Contents) -> str:
    """Without scripts, which notebooks do not run once saved."""
    views = [panel.views[0] for panel in tradeoff_panels(contents)[:1]]
    pictures = [base64.b64encode(chart_svg(view).encode()).decode() for view in views]
    return _templates().get_template("notebook.html").render(**_shared(contents), pictures=pictures, most=NOTEBOOK_ROWS)


def _shared(contents: Contents) -> dict[str, Any]:
    return {"contents": contents, "columns": columns_for(contents.drawn), "cells_of": cells_of, "flag_of": flag_of}


def _card(entry: Entry) -> dict[str, Any]:
    """What filters and hover cards need beside the entry's row of the table."""
    record = entry.record
    setting = [record.device, record.backend, plural(record.threads, "thread"), record.precision]
    return {field: getattr(record, field) for field in FILTERS} | {
        "name": entry.name,
        "setting": printable(" · ".join(setting)),
        "warnings": [printable(warning) for warning in record.warnings],
    }


@cache
def _templates() -> "jinja2.Environment":
    import jinja2

    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(ASSETS),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    templates.filters["printable"] = printable
    return templates


def _vega() -> str:
    """Vega as one script. Bundling it takes longer than all the rest of a report, so it is done once."""
    import vl_convert

    path = (
        cache_folder("report") / f"vega-embed-{vl_convert.get_vega_embed_version()}-{vl_convert.get_vega_version()}.js"
    )
    if not path.exists():
        write_atomically(path, vl_convert.javascript_bundle("window.vegaEmbed = vegaEmbed;"))
    return path.read_text("utf-8")
