"""The options for OAuth."""

import os
from typing import Any

import click

from mcpcaliper.cli.groups import FILE
from mcpcaliper.model.errors import InputError
from mcpcaliper.wire.login import Login

SECRET_VARIABLE = "MCPCALIPER_CLIENT_SECRET"

_OPTIONS = (
    click.option("--login", is_flag=True, help="Log in through the browser where a server asks for OAuth."),
    click.option(
        "--client-id", metavar="ID", help="A registered OAuth client. Without --login: use client credentials."
    ),
    click.option(
        "--client-secret-file", type=FILE, metavar="FILE", help=f"The client's secret.  [default: ${SECRET_VARIABLE}]"
    ),
    click.option(
        "--scope", "scopes", multiple=True, metavar="SCOPE", help="Ask for this instead of the server's scopes."
    ),
    click.option(
        "--callback-port",
        type=click.IntRange(1, 65535),
        metavar="PORT",
        help="Where the browser returns after --login.",
    ),
    click.option("--issuer", metavar="URL", help="Send the client's secret to this authorization server only."),
    click.option("--logout", is_flag=True, help="Delete the stored tokens of these servers first."),
)


def login_options(function: Any) -> Any:
    """The callback passes their values to `take_login`."""
    for option in reversed(_OPTIONS):
        function = option(function)
    return function


def take_login(values: dict[str, Any]) -> Login:
    """Pop the values of `login_options`. Without any of them, the result allows stored tokens only."""
    browser, client_id, secret_file, scopes, port, forget, issuer = (
        values.pop(name, None)
        for name in ("login", "client_id", "client_secret_file", "scopes", "callback_port", "logout", "issuer")
    )
    if client_id is not None and not client_id.strip():
        raise InputError("--client-id is empty")
    if secret_file and not client_id:
        raise InputError("--client-secret-file needs --client-id")
    if port and not browser:
        raise InputError("--callback-port needs --login")
    if scopes and not (browser or client_id):
        raise InputError("--scope needs --login or --client-id")
    if issuer is not None and not ((browser or client_id) and issuer.startswith(("https://", "http://"))):
        raise InputError("--issuer takes an https URL, and needs --login or --client-id")
    secret = _read_secret(secret_file) if client_id else None
    if client_id and not (browser or secret):
        raise InputError(f"--client-id needs --login, or a secret in {SECRET_VARIABLE} or --client-secret-file")
    return Login(
        grant="browser" if browser else "client-credentials" if client_id else None,
        client_id=client_id,
        client_secret=secret,
        scope=" ".join(scopes or ()) or None,
        callback_port=port or 0,
        forget=bool(forget),
        issuer=issuer,
    )


def _read_secret(path: str | None) -> str | None:
    if path is None:
        return os.environ.get(SECRET_VARIABLE, "").strip() or None
    from mcpcaliper.targets.files import read_text

    try:
        return read_text(path).strip()
    except InputError as error:
        raise InputError(f"cannot read the client secret from {error}") from None
