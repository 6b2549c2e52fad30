"""Just enough ASN.1 DER (X.690) to read algorithm identifiers."""

from typing import NamedTuple

INTEGER = 0x02
BIT_STRING = 0x03
OCTET_STRING = 0x04
OBJECT_IDENTIFIER = 0x06
SEQUENCE = 0x30

# Keys and certificates have a handful of fields at each level.
_MAX_ELEMENTS = 16


class Element(NamedTuple):
    """A tag and its content."""

    tag: int
    body: bytes


def elements(data: bytes) -> list[Element]:
    """Split `data` into elements, raising ValueError unless they fill it exactly."""
    found: list[Element] = []
    position = 0
    while position < len(data):
        tag, length = data[position : position + 2]
        position += 2
        if length & 0x80:
            n_length_bytes = length & 0x7F
            length = int.from_bytes(data[position : position + n_length_bytes])
            position += n_length_bytes
        if position + length > len(data) or len(found) == _MAX_ELEMENTS:
            raise ValueError("not DER")
        found.append(Element(tag, data[position : position + length]))
        position += length
    return found


def sequence(data: bytes) -> list[Element]:
    """Return the fields of the one SEQUENCE that is all of `data`."""
    if data[0] != SEQUENCE:
        raise ValueError("not a sequence")
    (outer,) = elements(data)
    return elements(outer.body)


def dotted(element: Element) -> str:
    """Spell an object identifier."""
    if element.tag != OBJECT_IDENTIFIER or not 2 < len(element.body) < 32:
        raise ValueError("not an object identifier")
    arcs, value = list(divmod(element.body[0], 40)), 0
    for byte in element.body[1:]:
        value = value << 7 | byte & 0x7F
        if byte < 0x80:
            arcs.append(value)
            value = 0
    return ".".join(map(str, arcs))
