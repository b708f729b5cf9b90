"""Puts the page together. All text from the data travels as JSON and is shown as text nodes."""

import base64
import hashlib
import json
from collections.abc import Mapping
from importlib import resources
from string import Template
from typing import Any


def render_report(content: Mapping[str, Any]) -> str:
    # With no "<" in it, the data can neither end its element nor open a comment.
    data = json.dumps(content, allow_nan=False, separators=(",", ":")).replace("<", "\\u003c")
    script = _asset("charts.js") + _asset("report.js")
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    return Template(_asset("report.html")).substitute(
        style=_asset("report.css"), script=script, digest=digest, data=data
    )


def _asset(name: str) -> str:
    return resources.files("beam_jobs.report").joinpath(name).read_text(encoding="utf-8")
