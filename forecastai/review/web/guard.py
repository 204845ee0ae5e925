"""Who may see the page: the holder of the token, at a loopback name, and never through another site."""

import hmac
import secrets

from flask import Flask, Response, request, session

LOOPBACK_NAMES = ("127.0.0.1", "localhost")
HEADERS = {
    # Charts are data: images, in which no script can run.
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; "
        "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    # Never the path or the token. With no-referrer, browsers would blank the Origin of our own forms.
    "Referrer-Policy": "strict-origin",
    "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "no-store",
}


def guard(app: Flask, token: str) -> None:
    app.secret_key = secrets.token_bytes(32)

    @app.before_request
    def admit() -> Response | None:
        # A site that points its own name at 127.0.0.1 still sends that name.
        if request.host.partition(":")[0] not in LOOPBACK_NAMES:
            return _refusal(403, "This page answers only at 127.0.0.1 or localhost.")
        if hmac.compare_digest(request.args.get("token", "").encode(), token.encode()):
            session["admitted"] = True
        if not session.get("admitted"):
            return _refusal(401, "Open the link that `forecastai outliers review` printed, with its token.")
        # SameSite is not enough: a page on another local port counts as the same site.
        if request.method not in ("GET", "HEAD") and request.origin != request.host_url.rstrip("/"):
            return _refusal(403, "Decisions are taken only from this page's own forms.")
        return None

    @app.after_request
    def protect(response: Response) -> Response:
        response.headers.update(HEADERS)
        return response


def _refusal(status: int, why: str) -> Response:
    return Response(why + "\n", status, mimetype="text/plain")
