"""Admitting only the holder of a token, since any user of a machine can reach its loopback."""

from hmac import compare_digest
from http import HTTPStatus

from flask import Flask, abort, redirect, request, url_for
from werkzeug import Response


def require_token(app: Flask, token: str) -> None:
    """It comes in a header, in the address, or in the cookie that the address leaves."""

    @app.before_request
    def check() -> Response | None:
        cookie = f"swhen-{request.environ['SERVER_PORT']}"  # Ports share their host's cookies.
        in_header = request.authorization and request.authorization.token
        given = in_header or request.args.get("token") or request.cookies.get(cookie, "")
        if not (compare_digest(given.encode(), token.encode()) or request.endpoint == "static"):
            abort(HTTPStatus.FORBIDDEN, "this needs the token that `swhen web` printed")
        if request.endpoint != "pages.jobs" or "token" not in request.args:
            return None
        response = redirect(url_for("pages.jobs"))  # Out of the address bar.
        response.set_cookie(cookie, token, httponly=True, samesite="Lax")
        return response
