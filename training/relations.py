"""Find the sparse relation of each congruential generator: python -m training.relations."""

import numpy as np

from bitsleuth.identify.congruential import GENERATORS

_FILTER_MASK = np.uint64((1 << 27) - 1)


def find_relation(multiplier: int, modulus: int) -> tuple[int, ...]:
    """Return signed lags with 1 + sum(sign * multiplier**lag) = 0, by meeting in the middle.

    Six terms are matched three against three, allowing longer lags until a match exists.
    """
    reach = 40
    while True:
        lags = np.array([sign * lag for lag in range(1, reach) for sign in (1, -1)])
        powers = [pow(multiplier, abs(lag), modulus) for lag in lags.tolist()]
        terms = (np.array(powers) * np.sign(lags) % modulus).astype(np.uint64)
        first, second = np.triu_indices(len(terms), 1)
        pairs = (terms[first] + terms[second]) % modulus
        wanted = (2 * modulus - 1 - pairs) % modulus
        ordered = np.sort(wanted)
        may_be_wanted = np.zeros(int(_FILTER_MASK) + 1, bool)
        may_be_wanted[wanted & _FILTER_MASK] = True
        for third, term in enumerate(terms):
            triples = (pairs[: np.searchsorted(first, third)] + term) % modulus
            near = np.flatnonzero(may_be_wanted[triples & _FILTER_MASK])
            closest = ordered.take(np.searchsorted(ordered, triples[near]), mode="clip")
            for hit in near[closest == triples[near]]:
                for pair in np.flatnonzero(wanted == triples[hit]):
                    chosen = [first[hit], second[hit], third, first[pair], second[pair]]
                    if len(set(np.abs(lags[chosen]))) == len(chosen):
                        return tuple(sorted(lags[chosen].tolist(), key=abs))
        reach += reach // 2


if __name__ == "__main__":
    for generator in GENERATORS:
        print(generator.name, find_relation(generator.multiplier, generator.modulus))
