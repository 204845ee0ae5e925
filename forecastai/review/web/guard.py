"""Who may see the page, and under what name they decide. No decision is taken through another site."""

import hmac
import secrets
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from flask import Flask, Response, g, request, session

from forecastai.core.errors import InputError

LOOPBACK_NAMES = ("127.0.0.1", "localhost")
SECRET_VARIABLE = "FORECASTAI_PROXY_SECRET"
SECRET_LENGTH, SECRET_VARIETY = 32, 10  # characters, and different ones. Random hex has about 14 in 32.
LONGEST_NAME = 254  # that of an e-mail address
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


class RefusedError(Exception):
    """Its arguments are the status and the reason."""


@dataclass(frozen=True)
class PrivateLink:
    """One person, who holds the token and comes by a loopback name."""

    author: str
    token: str = field(default_factory=lambda: secrets.token_urlsafe(32), repr=False)
    host = LOOPBACK_NAMES[0]
    prefix = ""
    secure = False

    def link(self, port: int) -> str:
        return f"http://{self.host}:{port}/?token={self.token}"

    @property
    def origin(self) -> str:
        return request.host_url.rstrip("/")

    def person(self) -> str:
        # A site that points its own name at 127.0.0.1 still sends that name.
        if request.host.partition(":")[0] not in LOOPBACK_NAMES:
            raise RefusedError(403, "This page answers only at 127.0.0.1 or localhost.")
        if hmac.compare_digest(request.args.get("token", "").encode(), self.token.encode()):
            session["admitted"] = True
        if not session.get("admitted"):
            raise RefusedError(
                401, "Open the link that `forecastai outliers review` printed, with its token."
            )
        return self.author


@dataclass(frozen=True)
class SharedAddress:
    """Everyone whom the proxy has signed in. The secret shows that a request came through it."""

    origin: str
    prefix: str  # the path under which the proxy serves the page
    host: str  # to listen on
    secret: str = field(repr=False)

    @classmethod
    def at(cls, url: str, host: str | None, secret: str) -> SharedAddress:
        sendable = secret.isascii() and secret.isprintable() and " " not in secret
        if len(secret) < SECRET_LENGTH or len(set(secret)) < SECRET_VARIETY or not sendable:
            raise InputError(
                f"--public-url needs a strong secret in {SECRET_VARIABLE}: at least {SECRET_LENGTH} random "
                "letters and digits, as from `openssl rand -hex 32`. The proxy sends it as X-Proxy-Secret."
            )
        try:
            parts = urlsplit(url)
            # As a browser writes an origin: in lower case and ASCII, and without the usual port.
            name = parts.netloc.lower().encode("idna").decode()
            name = name.removesuffix({"http": ":80", "https": ":443"}[parts.scheme])
            if not parts.hostname or parts.port == 0 or "@" in name or parts.query or parts.fragment:
                raise ValueError
        except ValueError, KeyError:
            raise InputError(
                "--public-url should be the address that planners open, such as https://review.example.com."
            ) from None
        return cls(f"{parts.scheme}://{name}", parts.path.rstrip("/"), host or LOOPBACK_NAMES[0], secret)

    @property
    def secure(self) -> bool:
        return self.origin.startswith("https:")

    def link(self, port: int) -> str:
        return f"{self.origin}{self.prefix}/"

    def person(self) -> str:
        if not hmac.compare_digest(request.headers.get("X-Proxy-Secret", "").encode(), self.secret.encode()):
            raise RefusedError(401, f"This page answers only through its proxy, at {self.link(0)}")
        # WSGI hands a header's bytes over as Latin-1.
        name = request.headers.get("X-Forwarded-User", "").encode("latin-1").decode(errors="backslashreplace")
        if not name or len(name) > LONGEST_NAME or not name.isprintable():
            raise RefusedError(401, "The proxy did not say who you are. It must set X-Forwarded-User.")
        return name


Access = PrivateLink | SharedAddress


def guard(app: Flask, access: Access, port: int) -> None:
    """Refuse strangers, and leave the name of anyone else in `g.person`."""
    app.secret_key = secrets.token_bytes(32)
    # Browsers share cookies between ports, so each page needs a name of its own.
    app.config.update(
        SESSION_COOKIE_NAME=f"forecastai-{port}",
        SESSION_COOKIE_SAMESITE="Lax",
        SESSION_COOKIE_SECURE=access.secure,
    )

    @app.before_request
    def admit() -> None:
        g.person = access.person()
        # SameSite is not enough: a page on another port or subdomain counts as the same site.
        if request.method not in ("GET", "HEAD") and request.origin != access.origin:
            raise RefusedError(
                403, f"Decisions are taken only from this page's own forms, at {access.origin}."
            )

    @app.errorhandler(RefusedError)
    def refuse(error: RefusedError) -> Response:
        status, why = error.args
        return Response(why + "\n", status, mimetype="text/plain")

    @app.after_request
    def protect(response: Response) -> Response:
        response.headers.update(HEADERS)
        return response
