"""Auditing something that can be asked to encrypt."""

import math
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from bitsleuth.audit.calling import Oracle, load_function, of_function
from bitsleuth.audit.commands import of_command
from bitsleuth.audit.duels import play_duel
from bitsleuth.audit.games import MIN_BLOCK_BYTES, Challenger, Outputs, Scheme
from bitsleuth.audit.result import GAMES, Audit
from bitsleuth.audit.sampling import KEEPS_STATE, OnCluster
from bitsleuth.audit.session import Terms
from bitsleuth.audit.streams import DEFAULT_ENDLESS_BYTES, play_stream
from bitsleuth.audit.targets import Subject, built_in
from bitsleuth.core import units
from bitsleuth.core.errors import UsageError
from bitsleuth.core.limits import MAX_RECORD_BYTES
from bitsleuth.core.tasks import current_cluster, note_done_here

_FUNCTION_CIPHERTEXTS, _COMMAND_CIPHERTEXTS = 20_000, 2000
# The last round that can be told from random shows only faintly.
_DIFFERENCE_CIPHERTEXTS = 600_000
# Enough 32-bit words for the longest recurrence that is looked for.
_GENERATOR_OUTPUTS = 200_000
_KEY_BYTES = 16
# The first repeats a block under ECB, outlasts a keystream of 64 bytes, and ends within a block.
# The others are for schemes that take only whole blocks, or only one.
_PLAINTEXT_SIZES = (77, 64, 32, 16, 8, 4)
_BLOCK_SIZES = (16, 8, 4, 32, 64)


def _subject_of(
    oracle: Oracle, game: str | None, key_bytes: int | None, n_bytes: int | None
) -> Subject:
    if key_bytes is not None and oracle.n_arguments < 2:
        raise UsageError("--key-bytes", "needs an oracle that takes a key")
    n_key_bytes = (key_bytes or _KEY_BYTES) * (oracle.n_arguments == 2)
    oracle.narrows = game == "random" or not oracle.n_arguments
    sizes = _BLOCK_SIZES if game == "difference" else _PLAINTEXT_SIZES
    n_bytes = n_bytes or oracle.first_taken(n_key_bytes, sizes)
    encrypt = partial(oracle.encrypt, OnCluster(oracle) if current_cluster() else oracle.call_each)
    scheme = Scheme(oracle.name, encrypt, n_key_bytes, n_bytes, lambda: oracle.layout)
    if not oracle.n_arguments:
        return Subject(oracle.name, ("random",), _GENERATOR_OUTPUTS, scheme)
    budget = _DIFFERENCE_CIPHERTEXTS if game == "difference" else _FUNCTION_CIPHERTEXTS
    return Subject(
        oracle.name,
        GAMES,
        _COMMAND_CIPHERTEXTS if oracle.is_slow else budget,
        scheme,
        difference=b"\1",
    )


def _chosen_game(game: str | None, implied: dict[str, object]) -> str | None:
    """An option that belongs to one game chooses it."""
    games = {name for name, value in implied.items() if value is not None} | (
        {game} if game else set()
    )
    if len(games) > 1:
        raise UsageError(
            "--game", f"the options given belong to different games: {', '.join(sorted(games))}"
        )
    return games.pop() if games else None


def _against_random(subject: Subject, terms: Terms, budget: int | None, deadline: float) -> Audit:
    if subject.scheme is None:
        assert subject.read is not None
        note_done_here(subject.name, KEEPS_STATE)
        most = budget * (subject.record_bytes or 1) if budget else DEFAULT_ENDLESS_BYTES
        return play_stream(
            subject.name,
            subject.read,
            terms,
            record_bytes=subject.record_bytes,
            max_bytes=most,
            deadline=deadline,
        )
    outputs = Outputs(
        subject.scheme,
        terms.rng("challenger"),
        budget or subject.budget,
        counts=subject.is_block_cipher,
    )
    # Long outputs are pieces of a stream more often than records, and few would prove little.
    size = outputs.record_bytes if (outputs.record_bytes or 0) <= 4096 else None
    most_bytes = float("inf") if budget else DEFAULT_ENDLESS_BYTES
    result = play_stream(
        subject.name,
        outputs.read,
        terms,
        record_bytes=size,
        max_bytes=most_bytes,
        deadline=deadline,
    )
    return replace(result, samples_used=outputs.n_asked)


def audit_oracle(
    function: Callable[..., Any] | str | None = None,
    *,
    command: str | None = None,
    target: str | None = None,
    game: str | None = None,
    plaintexts: tuple[bytes, bytes] | None = None,
    difference: bytes | None = None,
    key_bit: int | None = None,
    plaintext_bytes: int | None = None,
    key_bytes: int | None = None,
    rounds: int | None = None,
    dimension: int | None = None,
    max_samples: int | None = None,
    max_seconds: float = 60,
    timeout: float = 10,
    **terms: Any,
) -> Audit:
    """Play a game against a function, a command or a built-in target. docs/audit.md has the games.

    Parameters
    ----------
    function
        It takes a plaintext, a key and a plaintext, or nothing if it is a generator, and returns
        bytes or a NumPy array of whole numbers. A string is MODULE:FUNCTION.
    max_samples, max_seconds, timeout
        The budget in ciphertexts and in time, and the seconds that one answer may take.
    alpha, seed
        How often a sound scheme may be said to leak, and the seed of the games and the learners.

    Examples
    --------
    >>> audit_oracle(lambda plaintext: plaintext[::-1]).verdict
    'leak'
    """
    settings = Terms(**terms)
    if sum(each is not None for each in (function, command, target)) != 1:
        raise UsageError("audit oracle", "needs one of MODULE:FUNCTION, --command and --target")
    for name, value, most in (
        ("--plaintext-bytes", plaintext_bytes, MAX_RECORD_BYTES // 2),
        ("--key-bytes", key_bytes, 1 << 16),
        ("--max-samples", max_samples, 1 << 32),
        ("--max-seconds", max_seconds, 1 << 24),
        ("--timeout", timeout, 1 << 24),
    ):
        if value is not None and not 0 < value <= most:
            raise UsageError(name, f"must be above 0, and at most {most:,}")
    max_samples = max_samples and math.ceil(max_samples)
    game = _chosen_game(
        game, {"plaintexts": plaintexts, "difference": difference, "key-bit": key_bit}
    )
    if target is not None:
        if plaintext_bytes or key_bytes:
            raise UsageError(target, "has its own sizes; drop --plaintext-bytes and --key-bytes")
        subject = built_in(target, rounds, dimension, settings.rng("target"))
    elif rounds is not None or dimension is not None:
        raise UsageError("--rounds and --dimension", "are only for --target")
    else:
        if isinstance(function, str):
            oracle = of_function(load_function(function), timeout, function)
        else:
            oracle = (
                of_command(command or "", timeout)
                if function is None
                else of_function(function, timeout)
            )
        spelled = len(plaintexts[0] if plaintexts else difference or b"")
        n_bytes = plaintext_bytes or (spelled if plaintexts or spelled >= MIN_BLOCK_BYTES else None)
        subject = _subject_of(oracle, game, key_bytes, n_bytes)
    game = game or subject.games[0]
    if game not in subject.games:
        raise UsageError(
            subject.name, f"cannot play {game!r}; it plays {units.listed(subject.games)}"
        )

    deadline = time.monotonic() + max_seconds
    if game == "random" or subject.scheme is None:
        return _against_random(subject, settings, max_samples, deadline)
    challenger, budget = (
        Challenger(subject.scheme, settings.rng("challenger")),
        max_samples or subject.budget,
    )
    if game == "plaintexts":
        duel = challenger.plaintexts(plaintexts or subject.plaintexts, budget)
    elif game == "difference":
        duel = challenger.difference(
            (subject.difference if difference is None else difference) or b"", budget
        )
    else:
        duel = challenger.key_bit(key_bit or 0, budget)
    is_chosen = game == "plaintexts" and (plaintexts or subject.plaintexts)
    size = units.count(subject.scheme.plaintext_bytes, "byte")
    notes = [] if is_chosen or target else [f"plaintexts had {size}"]
    return play_duel(duel, settings, deadline=deadline, notes=notes)


def assert_no_leak(function: Callable[..., Any], **options: Any) -> Audit:
    """Fail a test if `function` leaks or gave too little data. Options are `audit_oracle`'s.

    Examples
    --------
    >>> import zlib
    >>> assert_no_leak(zlib.compress)  # doctest: +ELLIPSIS
    Traceback (most recent call last):
    AssertionError: compress: leak, proven on ...
    """
    __tracebackhide__ = True  # pytest then shows the caller's line.
    result = audit_oracle(function, **options)
    if result.verdict != "no-leak-found":
        findings = (f"\n  {each.learner}: {each.description}" for each in result.findings)
        raise AssertionError(
            f"{result.input}: {result.verdict}, {result.summary}{''.join(findings)}"
        )
    return result
