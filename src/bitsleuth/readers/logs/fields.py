"""The fields of Zeek, Suricata and Argus, by key. Knowing a log by them needs no Numba."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from bitsleuth.readers.logs.log import Kind


@dataclass(frozen=True)
class Sensor:
    """A program that logs connections.

    Attributes
    ----------
    signs
        A log is this program's if it has all of these.
    keys
        The field behind each column of the schema that is taken as it is.
    numbers, categories, texts
        All the fields that are read.
    needs
        Fields that must be there, each as its spellings that will do, joined by '|'.
    """

    layout: str
    signs: str
    keys: Mapping[str, str]
    numbers: str
    categories: str
    texts: str
    needs: str
    attack_keys: Sequence[str] = ()
    identifiers: Sequence[str] = ("start", "src_addr", "src_port", "dst_addr", "dst_port", "id")

    @property
    def kinds(self) -> dict[str, Kind]:
        """The type of array to read each field as."""
        groups = {Kind.NUMBER: self.numbers, Kind.CATEGORY: self.categories}
        groups[Kind.IDENTIFIER] = self.texts
        return {key: kind for kind, keys in groups.items() for key in keys.split()}

    def wrote(self, keys: Collection[str]) -> bool:
        """Say whether these are this program's fields."""
        return not _absent(self.signs, keys)

    def lacks(self, keys: Collection[str]) -> list[str]:
        """Return the fields that the schema cannot do without, and that are not among these."""
        return _absent(self.needs, keys)


def _absent(needs: str, keys: Collection[str]) -> list[str]:
    choices = [need.split("|") for need in needs.split()]
    return [own[0] for own in choices if not any(key in keys for key in own)]


def _keys(fields: str) -> dict[str, str]:
    names = """start id src_addr src_port dst_addr dst_port protocol duration src_packets
        dst_packets src_ip_bytes dst_ip_bytes"""
    return dict(zip(names.split(), fields.split(), strict=False))


ZEEK = Sensor(
    "zeek",
    signs="id_orig_h|id_resp_h conn_state|orig_pkts|orig_bytes",
    keys=_keys("""ts uid id_orig_h id_orig_p id_resp_h id_resp_p proto duration orig_pkts resp_pkts
        orig_ip_bytes resp_ip_bytes"""),
    numbers="id_orig_p id_resp_p duration orig_pkts resp_pkts orig_ip_bytes resp_ip_bytes",
    categories="proto conn_state history",
    texts="ts id_orig_h id_resp_h",
    needs="""ts id_orig_h id_resp_h id_resp_p proto duration conn_state|history orig_pkts resp_pkts
        orig_ip_bytes resp_ip_bytes""",
    attack_keys=("detailed_label", "detailedlabel", "det_label"),
)
SURICATA = Sensor(
    "suricata",
    signs="event_type flow_pkts_toserver",
    keys=_keys("flow_start flow_id src_ip src_port dest_ip dest_port proto -")
    | {"src_packets": "flow_pkts_toserver", "dst_packets": "flow_pkts_toclient"},
    numbers="""src_port dest_port icmp_type flow_pkts_toserver flow_pkts_toclient
        flow_bytes_toserver flow_bytes_toclient""",
    categories="proto tcp_tcp_flags_ts tcp_tcp_flags_tc",
    texts="flow_start flow_end src_ip dest_ip",
    needs="""flow_start flow_end src_ip dest_ip dest_port proto flow_pkts_toclient
        flow_bytes_toserver flow_bytes_toclient tcp_tcp_flags_ts tcp_tcp_flags_tc""",
)
ARGUS = Sensor(
    "argus",
    signs="srcaddr dstaddr totpkts|srcpkts|totbytes",
    keys=_keys("starttime seq srcaddr sport dstaddr dport proto dur srcpkts dstpkts"),
    numbers="dur totpkts srcpkts dstpkts totbytes srcbytes dstbytes",
    categories="proto state",
    # Ports may be in hexadecimal, or named.
    texts="starttime srcaddr dstaddr sport dport",
    needs="""starttime dur proto dport state totpkts|srcpkts totpkts|dstpkts srcbytes
        totbytes|dstbytes""",
)

SENSORS = (ZEEK, SURICATA, ARGUS)


def respaced(keys: list[str]) -> list[str]:
    """Return the keys as a sensor spells them, if they are all that it needs but for spacing."""
    for sensor in SENSORS:
        own = {key.replace("_", ""): key for key in (*sensor.kinds, *sensor.keys.values())}
        spelled = [own.get(key.replace("_", ""), key) for key in keys]
        if not sensor.lacks(spelled) and len(set(spelled)) == len(keys):
            return spelled
    return keys
