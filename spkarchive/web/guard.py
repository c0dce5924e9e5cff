"""Who may use the review server: every request needs the token, our host and our origin."""

import hmac
import secrets
import socket
from urllib.parse import urlsplit

from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; style-src 'self' 'unsafe-inline'; img-src data:; base-uri 'none'; "
        "form-action 'self'; frame-ancestors 'none'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    # A browser's cache must not keep a person who is later forgotten.
    "Cache-Control": "no-store",
}


class Tokens:
    """The token of the printed address, and a second one that works once.

    The second opens the browser, whose command line other users of the machine can read.
    """

    def __init__(self) -> None:
        self.lasting, self.single_use = secrets.token_hex(24), secrets.token_hex(24)

    def accepts(self, token: str) -> bool:
        if hmac.compare_digest(token.encode(), self.single_use.encode()):
            self.single_use = secrets.token_hex(24)
            return True
        return hmac.compare_digest(token.encode(), self.lasting.encode())


def host_names(host: str, loopback: bool) -> set[str]:
    """The names under which browsers may reach a server that listens on `host`."""
    names = {"localhost", "127.0.0.1", "::1", host}  # Loopback may be forwarded from elsewhere.
    if not loopback:
        machine = socket.gethostname()
        names |= {machine, f"{machine}.local", socket.getfqdn()}
    return {name.lower() for name in names}


class Guard:
    """ASGI middleware. A token in the address is exchanged for a cookie."""

    def __init__(self, app: ASGIApp, tokens: Tokens, names: set[str]) -> None:
        self._app, self._tokens, self._names = app, tokens, names

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request, headers = HTTPConnection(scope), dict(_HEADERS)
        address, port = scope["server"]
        cookie = f"spkarchive-{port}"  # Browsers share cookies between the ports of a host.
        refusal = self._foreign(request, address)
        if not refusal and self._tokens.accepts(request.query_params.get("token", "")):
            headers["Set-Cookie"] = (
                f"{cookie}={self._tokens.lasting}; HttpOnly; SameSite=Lax; Path=/"
            )
        elif not refusal and not self._tokens.accepts(request.cookies.get(cookie, "")):
            refusal = "Open the whole address that `spkarchive review` printed, with its token."

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(headers)
            await send(message)

        app = PlainTextResponse(refusal, 403) if refusal else self._app
        await app(scope, receive, send_with_headers)

    def _foreign(self, request: HTTPConnection, address: str) -> str:
        """Why the request is for another host (DNS rebinding) or from another site; or ""."""
        headers = request.headers
        host = headers.get("host", "")
        try:
            name = urlsplit(f"//{host}").hostname
        except ValueError:
            name = None
        if name != address and name not in self._names:
            return "This server does not go by that name: use the address that it printed."
        follows_link = request.scope["method"] == "GET" and (
            headers.get("sec-fetch-dest") == "document"
        )
        own_site = headers.get("sec-fetch-site", "none") in ("none", "same-origin")
        own_origin = headers.get("origin") in (None, f"http://{host}", f"https://{host}")
        if not (own_origin and (own_site or follows_link)):
            return "Requests from other sites are refused."
        return ""
