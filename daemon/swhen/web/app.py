"""The WSGI application: its routes, its headers, and how errors are shown."""

from flask import Flask, Response, jsonify, render_template, request
from flask.typing import ResponseReturnValue
from markupsafe import Markup
from werkzeug.exceptions import HTTPException

from swhen.jobs import outlook_wording, wording
from swhen.jobs.errors import SwhenError
from swhen.jobs.sbatch_script import MAX_SCRIPT
from swhen.web import api, pages
from swhen.web.cluster import status_of
from swhen.web.token import require_token

_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; base-uri 'none'; form-action 'self'; frame-ancestors 'self'"
    ),
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


def create_app(address: str | None = None, token: str | None = None) -> Flask:
    """`address` is the daemon's, as for `swhen.client.Client`.

    With no `token` it answers whoever reaches it, so the server must admit only its own user.
    """
    app = Flask(__package__)
    app.config.update(ADDRESS=address, MAX_CONTENT_LENGTH=MAX_SCRIPT, MAX_FORM_MEMORY_SIZE=None)
    app.jinja_options = {"finalize": _printable, "trim_blocks": True, "lstrip_blocks": True}
    app.jinja_env.globals.update(wording=wording, outlook_wording=outlook_wording)
    app.jinja_env.filters.update(
        span=wording.span, at=wording.at, percent=wording.percent, sentence=_sentence
    )
    app.register_blueprint(pages.routes)
    app.register_blueprint(api.routes)
    app.register_error_handler(SwhenError, lambda error: _error(str(error), status_of(error)))
    app.register_error_handler(HTTPException, lambda error: _error(error.description, error.code))
    app.after_request(_with_headers)
    if token:
        require_token(app, token)
    return app


def _printable(value: object) -> object:
    """Escaping stops markup, but not the characters that reverse or hide the text around them."""
    is_text = isinstance(value, str) and not isinstance(value, Markup)
    return wording.printable(str(value)) if is_text else value


def _sentence(text: str) -> str:
    """With a capital, unless it starts with a name or a command."""
    return text if text.startswith(("swhen", "scontrol", "slurm")) else text[:1].upper() + text[1:]


def _error(message: str, status: int) -> ResponseReturnValue:
    if request.path.startswith("/api/"):
        return jsonify(error=message), status
    return render_template("error.html", message=message), status


def _with_headers(response: Response) -> Response:
    response.headers.update(_HEADERS)
    response.headers.setdefault("Cache-Control", "no-store")
    return response
