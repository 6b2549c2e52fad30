"""Kant's experiments on telling ciphers apart, under fresh keys and under each flawed protocol."""

from collections.abc import Iterator, Sequence

from bitsleuth.lab.stages import NONE
from bitsleuth.reproduce.figures import Sheet, Tally
from bitsleuth.reproduce.protocols import FRESH_KEYS, PROTOCOLS, Contest, Method, accuracies, draw
from bitsleuth.reproduce.result import Claim
from bitsleuth.reproduce.run import Run

_PAPER_MESSAGE_BYTES = 12_800
_QUICK_MESSAGE_BYTES = 3200
# Two have blocks of 16 bytes, and two of 8.
_BLOCK_CIPHERS = ("aes", "camellia", "3des", "blowfish")
# RC4 is left out, because its first bytes really are biased.
_STREAM_CIPHERS = ("a5-1", "trivium", "chacha20", "salsa20")
_STATISTICS = ("bits", "bytes", "blocks", "histogram")


def compete(
    run: Run, title: str, contest: Contest, methods: Sequence[Method], *notes: str
) -> Sheet:
    """Run every method under every protocol."""
    tallies, n_classes = [], len(contest.classes)
    sound = draw(run, contest, FRESH_KEYS)
    for protocol in PROTOCOLS:
        is_redrawn = protocol != FRESH_KEYS and not protocol.selects_early
        samples = draw(run, contest, protocol) if is_redrawn else sound
        learned, tested = accuracies(
            run, samples, methods, contest.features, selects_early=protocol.selects_early
        ).T
        if protocol == FRESH_KEYS:
            notes = (f"Under fresh keys, training accuracy reached {learned.max():.1%}.", *notes)
        tallies += [
            Tally(protocol.name, str(method), share, n_classes * contest.n_test, method.paper)
            for method, share in zip(methods, tested, strict=True)
        ]
    procedure = (
        f"{contest.n_train:,} messages a class to train and {contest.n_test:,} to test, of "
        f"{contest.message_bytes:,} bytes of records; features {'+'.join(contest.features)}; "
        "block ciphers in CBC unless said"
    )
    return Sheet(title, procedure, tallies, notes, chance=1 / n_classes)


def _message_bytes(run: Run) -> int:
    return run.size(_QUICK_MESSAGE_BYTES, _PAPER_MESSAGE_BYTES)


def block_against_stream(run: Run) -> Iterator[Sheet]:
    """Experiments 1 and 3."""
    first, third = (Claim("up to 75%", f"section 4.2.{n}", (0.75, 0.75)) for n in (1, 3))
    methods = [
        *(
            Method(select, classifier, first)
            for select in ("two-sample-t", "projection-pursuit")
            for classifier in ("minimum-distance", "piecewise-linear", "maximum-likelihood")
        ),
        *(Method("wilcoxon", basis, third) for basis in ("hermite", "legendre")),
    ]
    classes = {"block": _BLOCK_CIPHERS, "stream": _STREAM_CIPHERS}
    yield compete(
        run,
        "Block against stream ciphers",
        Contest(classes, _STATISTICS, *run.size((600, 400), (6000, 4000)), _message_bytes(run)),
        methods,
        "The paper has 6,000 and 4,000 messages a class, and up to 82% in training.",
        f"It names no ciphers. Here they are {', '.join(_BLOCK_CIPHERS)} against "
        f"{', '.join(_STREAM_CIPHERS)}.",
    )


def a5_against_aes(run: Run) -> Iterator[Sheet]:
    """The networks of section 4.3, on the paper's own features."""
    # The mean of its 52.80% on A5/1 and 81.14% on AES.
    of_lvq = Claim("67.0%", "section 4.3.3", (0.6697, 0.6697))
    sizes = run.size((800, 800), (1600, 8000))
    yield compete(
        run,
        "A5/1 against AES",
        Contest({"a5-1": ["a5-1"], "aes": ["aes"]}, ["kant"], *sizes, _message_bytes(run)),
        [Method(NONE, "rprop"), Method(NONE, "som"), Method(NONE, "lvq", of_lvq)],
        "The paper's LVQ has 3,200 patterns to train and 16,000 to test, and 97.5% in training.",
        "The paper selects no features here, so the early selection is by projection pursuit.",
        "Its tables for RPROP and the map are missing from our copy of the text.",
    )


def among_block_ciphers(run: Run) -> Iterator[Sheet]:
    """The support vector machines of section 4.5.2."""
    classes = {name: [name] for name in _BLOCK_CIPHERS}
    yield compete(
        run,
        f"Block ciphers against each other: {', '.join(classes)}",
        Contest(classes, _STATISTICS, *run.size((200, 150), (600, 400)), _message_bytes(run)),
        [Method("anova", f"svm-{kernel}") for kernel in ("linear", "gaussian", "polynomial")],
        "The paper gives no figure, size or ciphers (section 4.5.2).",
        "Knowing only the size of the block scores 50%.",
    )
