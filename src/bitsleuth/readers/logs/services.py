"""One vocabulary of services. It goes by port, since that is all that every source has."""

import numpy as np

from bitsleuth.core.arrays import Array
from bitsleuth.readers.logs.log import Categories

_PORTS = {
    "echo": [7],
    "chargen": [19],
    "ftp-data": [20],
    "ftp": [21],
    "ssh": [22],
    "telnet": [23, 2323],
    "smtp": [25, 465, 587],
    "whois": [43],
    "dns": [53],
    "dhcp": [67, 68, 546, 547],
    "tftp": [69],
    "finger": [79],
    "http": [80],
    "kerberos": [88, 464],
    "pop3": [110, 995],
    "sunrpc": [111],
    "auth": [113],
    "ntp": [123],
    "msrpc": [135],
    "netbios": [137, 138, 139],
    "imap": [143, 993],
    "snmp": [161, 162],
    "bgp": [179],
    "ldap": [389, 636, 3268, 3269],
    "https": [443],
    "smb": [445],
    "ipsec": [500, 4500],
    "modbus": [502],
    "syslog": [514],
    "rtsp": [554],
    "dns-over-tls": [853],
    "socks": [1080],
    "openvpn": [1194],
    "mssql": [1433, 1434],
    "oracle": [1521],
    "radius": [1812, 1813],
    "mqtt": [1883, 8883],
    "ssdp": [1900],
    "nfs": [2049],
    "http-alt": [3128, 8000, 8008, 8080, 8443, 8888],
    "mysql": [3306],
    "rdp": [3389],
    "stun": [3478],
    "sip": [5060, 5061],
    "xmpp": [5222, 5223],
    "mdns": [5353],
    "llmnr": [5355],
    "postgresql": [5432],
    "vnc": [5900],
    "winrm": [5985, 5986],
    "redis": [6379],
    "irc": [6666, 6667, 6697],
    "memcached": [11211],
    "mongodb": [27017],
}
# The types of ICMP and ICMPv6 fall into the same groups without knowing which it is.
_ICMP_TYPES = {
    "icmp-echo": [0, 8, 128, 129],
    "icmp-error": [1, 2, 3, 4, 5, 11, 12],
    "icmp-discovery": [9, 10, *range(130, 138), 143],
}
# What Argus prints for ports unless it is told not to, from IANA's registry.
PORT_NAMES = {name: ports[0] for name, ports in _PORTS.items()} | {
    "domain": 53,
    "bootps": 67,
    "bootpc": 68,
    "www": 80,
    "epmap": 135,
    "netbios-ns": 137,
    "netbios-dgm": 138,
    "netbios-ssn": 139,
    "microsoft-ds": 445,
    "isakmp": 500,
    "dhcpv6-client": 546,
    "dhcpv6-server": 547,
    "submission": 587,
    "ldaps": 636,
    "imaps": 993,
    "pop3s": 995,
    "ms-sql-s": 1433,
    "ms-wbt-server": 3389,
    "hostmon": 5355,
    "http-alt": 8080,
}
MAX_PORT = 65535

SERVICES = ("none", "other-low", "other-high", "icmp-other", *_PORTS, *_ICMP_TYPES)


def _table(numbers_by_name: dict[str, list[int]], rest: Array) -> Array:
    for name, numbers in numbers_by_name.items():
        rest[numbers] = SERVICES.index(name)
    return rest


# The last entry of each is for a number that is missing, which is given as -1.
_BY_PORT = _table(_PORTS, np.repeat(np.arange(3, dtype=np.int32)[[1, 2, 0]], [1024, 64512, 1]))
_BY_TYPE = _table(_ICMP_TYPES, np.full(MAX_PORT + 2, SERVICES.index("icmp-other"), np.int32))


def services_of(ports: Array, is_icmp: Array, has_ports: Array) -> Categories:
    """Return the services of destination ports or, for ICMP, of types."""
    codes = np.where(is_icmp, _BY_TYPE[ports], _BY_PORT[np.where(has_ports, ports, -1)])
    return Categories(codes, SERVICES)
