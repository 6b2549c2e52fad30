"""The columns and labels of KDD 99, NSL-KDD, UNSW-NB15 and CICFlowMeter."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field

from bitsleuth.readers.logs.log import Kind


@dataclass(frozen=True)
class Dataset:
    """A published table. Columns that it does not list are numbers.

    Attributes
    ----------
    signs
        Names that mark a header as this table's, if it has most of them.
    canonical
        From a column's key to its name, which is the same in each edition.
    leaks
        Columns that give the label away.
    bare_names, is_bare_row
        The columns of the edition that has no header, and a test of its rows.
    """

    layout: str
    signs: Collection[str]
    kinds: Mapping[str, Kind]
    canonical: Callable[[str], str]
    unit_of: Callable[[str], str]
    leaks: Collection[str] = ()
    class_of: Callable[[str], str] = str
    attack_of: Callable[[str], str] = str
    attack_column: str | None = None
    bare_names: Sequence[str] = ()
    is_bare_row: Callable[[Sequence[str]], bool] = field(default=lambda _: False)

    def has_header(self, keys: Collection[str]) -> bool:
        """Say whether these are this table's columns."""
        return 2 * len(set(map(self.canonical, keys)).intersection(self.signs)) > len(self.signs)


def _kinds(categories: str, identifiers: str) -> dict[str, Kind]:
    return dict.fromkeys(categories.split(), Kind.CATEGORY) | dict.fromkeys(
        identifiers.split(), Kind.IDENTIFIER
    )


def _aliases(**names: str) -> Callable[[str], str]:
    found = {alias: name for name, aliases in names.items() for alias in aliases.split()}
    return lambda key: found.get(key, key)


def _units(patterns: Mapping[str, str]) -> Callable[[str], str]:
    return lambda name: next((own for own, rule in patterns.items() if re.search(rule, name)), "")


_KDD_NAMES = """
    duration protocol_type service flag src_bytes dst_bytes land wrong_fragment urgent hot
    num_failed_logins logged_in num_compromised root_shell su_attempted num_root
    num_file_creations num_shells num_access_files num_outbound_cmds is_host_login is_guest_login
    count srv_count serror_rate srv_serror_rate rerror_rate srv_rerror_rate same_srv_rate
    diff_srv_rate srv_diff_host_rate dst_host_count dst_host_srv_count dst_host_same_srv_rate
    dst_host_diff_srv_rate dst_host_same_src_port_rate dst_host_srv_diff_host_rate
    dst_host_serror_rate dst_host_srv_serror_rate dst_host_rerror_rate dst_host_srv_rerror_rate
    label difficulty
"""
# The task's own list covers the training set. The 17 attacks that only the test set has, on the
# last line of each entry, are model-labelled.
_KDD_ATTACKS = {
    "dos": """back land neptune pod smurf teardrop
        apache2 mailbomb processtable udpstorm""",
    "probe": """ipsweep nmap portsweep satan
        mscan saint""",
    "r2l": """ftp_write guess_passwd imap multihop phf spy warezclient warezmaster
        named sendmail snmpgetattack snmpguess worm xlock xsnoop""",
    "u2r": """buffer_overflow loadmodule perl rootkit
        httptunnel ps sqlattack xterm""",
}
_kdd_class = _aliases(**_KDD_ATTACKS)


def _kdd_attack(label: str) -> str:
    return label.lower().removesuffix(".")


def _is_kdd_row(cells: Sequence[str]) -> bool:
    n_cells = len("\n".join(cells).rstrip().split("\n"))
    return 41 <= n_cells <= 43 and cells[1].strip().lower() in ("tcp", "udp", "icmp")


KDD = Dataset(
    "kdd",
    signs=_KDD_NAMES.split()[:41],
    kinds=_kinds("protocol_type service flag", ""),
    canonical=_aliases(
        label="class labels attack attack_type outcome target xattack",
        difficulty="difficulty_level level last_flag difficulty_score score",
        is_host_login="is_hot_login",
    ),
    unit_of=_units({"s": "^duration$", "bytes": "_bytes$"}),
    leaks={"difficulty"},
    class_of=lambda label: _kdd_class(_kdd_attack(label)),
    attack_of=_kdd_attack,
    bare_names=_KDD_NAMES.split(),
    is_bare_row=_is_kdd_row,
)

_UNSW_NAMES = """
    srcip sport dstip dsport proto state dur sbytes dbytes sttl dttl sloss dloss service sload
    dload spkts dpkts swin dwin stcpb dtcpb smean dmean trans_depth response_body_len sjit djit
    stime ltime sinpkt dinpkt tcprtt synack ackdat is_sm_ips_ports ct_state_ttl ct_flw_http_mthd
    is_ftp_login ct_ftp_cmd ct_srv_src ct_srv_dst ct_dst_ltm ct_src_ltm ct_src_dport_ltm
    ct_dst_sport_ltm ct_dst_src_ltm attack_cat label
"""

UNSW_NB15 = Dataset(
    "unsw-nb15",
    signs=_UNSW_NAMES.split()[4:],
    kinds=_kinds("proto service state", "srcip sport dstip dsport stime ltime"),
    canonical=_aliases(
        smean="smeansz",
        dmean="dmeansz",
        sinpkt="sintpkt",
        dinpkt="dintpkt",
        response_body_len="res_bdy_len",
    ),
    unit_of=_units(
        {
            "s": "^(dur|tcprtt|synack|ackdat)$",
            "ms": "^[sd](inpkt|jit)$",
            "bytes": "^([sd]bytes|[sd]mean|response_body_len)$",
            "bits/s": "^[sd]load$",
        }
    ),
    # The partitions are sorted by class, so that the row number tells it.
    leaks={"id", "attack_cat"},
    attack_column="attack_cat",
    bare_names=_UNSW_NAMES.split(),
    is_bare_row=lambda cells: len(cells) == 49 and cells[0].count(".") == cells[2].count(".") == 3,
)

# The editions of 2017 and 2018, and the current program, shorten and order words differently.
_cic_word = _aliases(
    packets="packet pkt pkts",
    bytes="byts",
    length="len",
    total="tot",
    count="cnt",
    fwd="forward",
    bwd="backward",
    src="source",
    dst="destination",
    avg="average",
    segment="seg",
    variance="var",
    bulk="b blk",
    cwr="cwe",
    total_length="totlen",
)
_cic_name = _aliases(
    total_length_fwd_packets="total_length_of_fwd_packets fwd_packets_length_total",
    total_length_bwd_packets="total_length_of_bwd_packets bwd_packets_length_total",
    packets_length_min="min_packets_length",
    packets_length_max="max_packets_length",
    packets_size_avg="avg_packets_size",
    fwd_segment_size_avg="avg_fwd_segment_size",
    bwd_segment_size_avg="avg_bwd_segment_size",
    fwd_segment_size_min="min_segment_size_fwd",
    fwd_act_data_packets="act_data_packets_fwd",
    **{
        name.format(side): aliases.format(side)
        for side in ("fwd", "bwd")
        for name, aliases in {
            "{0}_bytes_bulk_avg": "{0}_avg_bytes_bulk",
            "{0}_packets_bulk_avg": "{0}_avg_packets_bulk",
            "{0}_bulk_rate_avg": "{0}_avg_bulk_rate",
            "init_{0}_win_bytes": "init_win_bytes_{0} {0}_init_win_bytes",
        }.items()
    },
)


def _cic_column(key: str) -> str:
    name = _cic_name("_".join(map(_cic_word, re.split("[_/]", key))))
    return re.sub("packets_(?=length|size)", "packet_", re.sub("_s$", "_per_s", name))


def _cic_label(label: str) -> str:
    """Copies of 'Web Attack - XSS' have its dash as byte 0x96, or as what became of that."""
    return re.sub(r" (\\x96|[^ -~]+) ", " - ", label)


CICFLOWMETER = Dataset(
    "cicflowmeter",
    signs=["flow_duration", "total_fwd_packets", "flow_iat_mean", "fwd_iat_mean", "flow_iat_max"],
    # The header length comes twice in the files of 2017.
    kinds=_kinds("protocol", "flow_id src_ip src_port dst_ip timestamp id fwd_header_length_1"),
    canonical=_cic_column,
    unit_of=_units(
        {
            "bytes/s": "bytes_per_s|bulk_rate",
            "packets/s": "packets_per_s",
            "µs": "duration|_iat_|^active_|^idle_",
            "bytes": "(length|bytes|size)(?!_variance)",
        }
    ),
    leaks={"attempted_category"},
    class_of=_cic_label,
    attack_of=_cic_label,
)

DATASETS = (KDD, UNSW_NB15, CICFLOWMETER)
