"""Everything that `lab generate` can encrypt with, under the paper's two levels of label."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from bitsleuth.ciphers import GROUPS
from bitsleuth.ciphers.modern import MODERN_CIPHERS
from bitsleuth.core.errors import UsageError, suggestion

_FAMILY_OF_GROUP = {
    "One alphabet": "monoalphabetic",
    "Periodic": "polyalphabetic",
    "Aperiodic": "polyalphabetic",
    "Polygraphic": "polygraphic",
    "Fractionating": "fractionating",
    "Morse": "morse",
    "Digits": "numeric",
    "Transposition": "transposition",
    "Concealment": "concealment",
    "Machines": "rotor",
}
_CLASS_NAME = re.compile(r"[a-z0-9][a-z0-9_+-]{0,199}")


@dataclass(frozen=True)
class Algorithm:
    """One way to encrypt. The fields are the labels that each of its samples gets."""

    algorithm: str
    family: str
    cipher: str
    mode: str

    @property
    def is_modern(self) -> bool:
        """Whether it works on bytes, and not on letters."""
        return self.algorithm in MODERN_CIPHERS

    @property
    def names(self) -> set[str]:
        """Every name that stands for it, alone or with others."""
        is_by_hand = not self.is_modern and self.family not in ("rotor", "plain")
        wider = {"classical"} if is_by_hand else {self.mode} - {"none"}
        return {self.algorithm, self.family, self.cipher, *wider}


ALGORITHMS = (
    *(
        Algorithm(label, "block" if each.mode else "stream", each.cipher, each.mode or "stream")
        for label, each in MODERN_CIPHERS.items()
    ),
    *(
        Algorithm(
            label, "plain" if label == "plaintext" else _FAMILY_OF_GROUP[group], label, "none"
        )
        for group, ciphers in GROUPS.items()
        for label in (cipher.label for cipher in ciphers)
    ),
)


def _bare(name: str) -> str:
    return re.sub(r"[\s/_-]", "", name.lower())


def _members(name: str) -> list[Algorithm]:
    found = [each for each in ALGORITHMS if _bare(name) in map(_bare, each.names)]
    if not found:
        known = {spelling for each in ALGORITHMS for spelling in each.names}
        hint = suggestion(name.lower(), known, "`lab list` has the names")
        raise UsageError(name or "''", f"is not a cipher, mode or family here; {hint}")
    return found


def _usual_spelling(name: str) -> str:
    return next(each for each in _members(name)[0].names if _bare(each) == _bare(name))


def choose_classes(requests: Iterable[str], *, each: bool = False) -> dict[str, list[Algorithm]]:
    """Return the algorithms in each class, from requests such as 'aes-ctr' or 'safe=cbc+ctr'.

    With `each`, every algorithm that is named becomes a class of its own.
    """
    classes: dict[str, list[Algorithm]] = {}
    owners: dict[Algorithm, str] = {}
    for request in filter(str.strip, ",".join(requests).split(",")):
        label, _, spelled = request.rpartition("=")
        names = [_usual_spelling(name.strip()) for name in spelled.split("+")]
        label = label.strip().lower() or "+".join(names)
        if not _CLASS_NAME.fullmatch(label) or label in classes:
            raise UsageError(request, "needs a name of its own, in letters, digits and hyphens")
        classes[label] = list(dict.fromkeys(member for name in names for member in _members(name)))
        for member in classes[label]:
            if owners.setdefault(member, label) != label and not each:
                raise UsageError(
                    request,
                    f"{member.algorithm} is in {owners[member]} too; a sample has one class",
                )
    if not classes:
        raise UsageError("lab generate", "needs a cipher, mode or family; `lab list` has the names")
    return {member.algorithm: [member] for member in owners} if each else classes
