"""Which Dask addresses may be used. Nothing here looks up a name or opens a connection."""

import ipaddress
import re

from bitsleuth.core.errors import UsageError

_ADDRESS = re.compile(
    r"(?:(tcp|tls)://)?([a-z0-9._-]+|\[[0-9a-f:.]+\]):([0-9]{1,5})/?", re.ASCII | re.IGNORECASE
)
_LAST_PORT = 65535


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return False


def checked_address(text: str) -> str:
    """Return the address in full, or raise UsageError unless it is on loopback or uses TLS.

    Examples
    --------
    >>> checked_address("localhost:8786")
    'tcp://127.0.0.1:8786'
    """
    match = _ADDRESS.fullmatch(text.strip())
    if not match or not 0 < int(match[3]) <= _LAST_PORT:
        cause = "is not an address such as tcp://127.0.0.1:8786 or tls://HOST:8786"
        raise UsageError(text or "--scheduler", cause)
    scheme, host = (match[1] or "tcp").lower(), match[2].lower()
    # No resolver gets a say in what counts as loopback.
    host = "127.0.0.1" if host == "localhost" else host
    if scheme != "tls" and not _is_loopback(host):
        raise UsageError(
            text,
            "is not on loopback, so it needs TLS; start the cluster with certificates, "
            f"and use tls://{host}:{match[3]}",
        )
    return f"{scheme}://{host}:{int(match[3])}"
