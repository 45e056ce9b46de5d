"""Turns a value into the forms that a reader can show, by Jupyter's conventions."""

import base64
import contextlib
import io
import json
import sys
from typing import Any, Dict

Forms = Dict[str, str]

# The bounds count characters.
MAX_TEXT = 64 << 10
MAX_FORM = 4 << 20

METHODS = {
    "text/html": "_repr_html_",
    "text/markdown": "_repr_markdown_",
    "text/latex": "_repr_latex_",
    "image/svg+xml": "_repr_svg_",
    "image/png": "_repr_png_",
    "image/jpeg": "_repr_jpeg_",
    "application/pdf": "_repr_pdf_",
    "application/json": "_repr_json_",
    "application/javascript": "_repr_javascript_",
}


def clip(text: str) -> str:
    """Keep both ends of a long text."""
    if len(text) <= MAX_TEXT:
        return text
    half = MAX_TEXT // 2
    return f"{text[:half]}\n[bellglass: {len(text) - MAX_TEXT} characters left out]\n{text[-half:]}"


def is_figure(value: object) -> bool:
    figure_class = getattr(sys.modules.get("matplotlib.figure"), "Figure", ())
    return isinstance(value, figure_class)


def forms_of(value: Any) -> Forms:
    forms = {"text/plain": clip(repr(value))}
    for kind, content in offers_of(value).items():
        if isinstance(content, bytes):
            text = base64.b64encode(content).decode()
        elif isinstance(content, str):
            text = content
        elif kind == "application/json":
            text = json.dumps(content, default=repr)
        else:
            continue
        if len(text) <= MAX_FORM:
            forms[kind] = text
        else:
            forms["text/plain"] += f"\n[bellglass: its form as {kind} is too large, and is left out]"
    return forms


def offers_of(value: Any) -> Dict[str, object]:
    if is_figure(value):
        png = io.BytesIO()
        value.savefig(png, format="png", bbox_inches="tight")
        return {"image/png": png.getvalue()}
    bundle = ask(value, "_repr_mimebundle_", include=None, exclude=None)
    offers = {kind: bundle.get(kind) if isinstance(bundle, dict) else None for kind in METHODS}
    offers = {kind: ask(value, METHODS[kind]) if given is None else given for kind, given in offers.items()}
    return {kind: content for kind, content in offers.items() if content is not None}


def ask(value: object, method: str, **arguments: None) -> object:
    """Return what a method offers, without any metadata. A method that fails offers nothing."""
    # Looked up on the type, since a mock or a proxy claims to have every attribute.
    with contextlib.suppress(Exception):
        offer = getattr(type(value), method)(value, **arguments)
        return offer[0] if isinstance(offer, tuple) else offer
    return None
