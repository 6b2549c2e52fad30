"""Transformers from messages to features."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import (
    BaseEstimator,
    ClassNamePrefixFeaturesOutMixin,
    OneToOneFeatureMixin,
    TransformerMixin,
)
from sklearn.compose import ColumnTransformer
from sklearn.decomposition import PCA
from sklearn.utils.validation import check_is_fitted, check_non_negative, validate_data

from bitsleuth.core.arrays import Array
from bitsleuth.estimators._base import check_choice, check_counts, read_rows
from bitsleuth.estimators._selection import SignificanceSelector
from bitsleuth.features.messages import (
    N_CORRELATIONS,
    PATTERN_BYTES,
    Measure,
    measure_all,
    word_names,
)
from bitsleuth.models.steps.linear import VALUE_TRANSFORMS, Values

Messages = Sequence[bytes | str] | ArrayLike

_STATISTICS = ("bits", "bytes", "blocks", "histogram", "letters")


class MessageTransformer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator, ABC):
    """Measures each message alone, then passes the values through whatever must be learned.

    X is a sequence of `bytes` or `str` of any lengths, or a matrix with a message in each row.
    The two halves are public so that messages can be measured once for many splits.
    """

    @abstractmethod
    def measure(self) -> Measure:
        """Return what is measured, which involves no learning."""

    def reducer(self, n_samples: int) -> Any:
        """Return the unfitted transformer for so many rows of measured values, or None."""
        return None

    def _measured(self, X: Any, *, reset: bool) -> Array:
        # A data frame's column of messages comes as (messages,) or (messages, 1).
        is_column = getattr(X, "shape", (0, 0))[1:] in ((), (1,)) and hasattr(X, "__array__")
        items = np.ravel(X) if is_column else X if isinstance(X, Sequence) else []
        if len(items) and all(isinstance(item, bytes | bytearray | str) for item in items):
            if getattr(X, "dtype", np.dtype(object)).kind == "S":
                raise ValueError("NumPy drops the zeros that end a byte string; pass a list")
            if reset and hasattr(self, "n_features_in_"):
                delattr(self, "n_features_in_")
            messages = [item.encode() if isinstance(item, str) else bytes(item) for item in items]
        else:
            values = validate_data(self, X, reset=reset)
            check_non_negative(values, type(self).__name__)
            if not np.array_equal(rows := np.minimum(values, 255).astype(np.uint8), values):
                raise ValueError("a matrix of messages holds whole numbers from 0 to 255")
            messages = [row.tobytes() for row in rows]
        return measure_all([self.measure()], messages).astype(np.float64)

    def fit_transform(self, X: Messages, y: ArrayLike | None = None) -> Array:
        """Learn from the messages, and return their features."""
        values = self._measured(X, reset=True)
        self.reducer_ = self.reducer(len(values))
        if self.reducer_ is not None:
            values = np.asarray(self.reducer_.fit(values, y).transform(values))
        self._n_features_out = values.shape[1]
        return values

    def fit(self, X: Messages, y: ArrayLike | None = None) -> Self:
        """Learn from the messages."""
        self.fit_transform(X, y)
        return self

    def transform(self, X: Messages) -> Array:
        """Return shape (messages, features)."""
        check_is_fitted(self)
        values = self._measured(X, reset=False)
        return values if self.reducer_ is None else np.asarray(self.reducer_.transform(values))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.categorical = tags.input_tags.positive_only = True
        tags.transformer_tags.preserves_dtype = []
        return tags


class MessageStatistics(MessageTransformer):
    """Statistics of a message, from the code that `identify` uses.

    Parameters
    ----------
    kind
        'bits', 'bytes', 'blocks', 'histogram' or 'letters'. docs/estimators.md lists their values.

    Examples
    --------
    >>> MessageStatistics("histogram").fit_transform([b"a" * 16, bytes(range(256))])[:, 97].tolist()
    [1.0, 0.0625]
    """

    def __init__(self, kind: str = "bytes") -> None:
        self.kind = kind

    def measure(self) -> Measure:
        """Return what is measured."""
        check_choice(self, "kind", _STATISTICS)
        return Measure(self.kind)


class RawBytes(MessageTransformer):
    """The first `n_bytes` of a message as numbers, with zeros past its end.

    Examples
    --------
    >>> RawBytes(3).fit_transform([b"AB"]).tolist()
    [[65.0, 66.0, 0.0]]
    """

    def __init__(self, n_bytes: int = PATTERN_BYTES) -> None:
        self.n_bytes = n_bytes

    def measure(self) -> Measure:
        """Return what is measured."""
        check_counts(self, "n_bytes")
        return Measure("raw", int(self.n_bytes))


class SignificantWords(MessageTransformer):
    """How often the binary words occur whose frequencies differ most between the classes.

    Every word of 2 to `max_bits` bits is counted at every bit offset, reading the low bit of a
    byte first. The `n_words` with the greatest F statistic are kept.

    Attributes
    ----------
    words_
        Those words, shortest first.

    Examples
    --------
    >>> messages = [bytes([value] * 20 + [n] * 9) for value in (0x55, 0x33) for n in range(5)]
    >>> len(SignificantWords(n_words=3).fit(messages, [0] * 5 + [1] * 5).words_)
    3
    """

    def __init__(self, n_words: int = 32, *, max_bits: int = 8) -> None:
        self.n_words = n_words
        self.max_bits = max_bits

    def measure(self) -> Measure:
        """Return what is measured."""
        check_counts(self, "max_bits")
        return Measure("words", int(self.max_bits))

    def reducer(self, n_samples: int) -> Any:
        """Return the selection of words."""
        check_counts(self, "n_words")
        return SignificanceSelector("anova", self.n_words)

    @property
    def words_(self) -> list[str]:
        """The words that were kept."""
        check_is_fitted(self)
        names = word_names(self.max_bits)
        return [names[column] for column in self.reducer_.get_support(indices=True)]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags


class KantTransform(MessageTransformer):
    """The paper's own features (section 4.3): 30 cross-correlations and 16 principal components.

    A message is cut into patterns of 32 bytes, which are summed in twenties. The first
    differences d along each sum become exp(-d), and each of those 31 series is correlated with
    the next. The components are those of the message's mean summed pattern.

    The paper correlates over all messages of one cipher, which writes the label into the
    features; here each message has its own correlations. They mean little under 1,920 bytes,
    which is three sums. A last sum that is short is filled with the mean byte, and d is in units
    of its deviation on random bytes.

    Examples
    --------
    >>> messages = np.random.default_rng(0).integers(256, size=(20, 12_800))
    >>> KantTransform().fit_transform(messages).shape
    (20, 46)
    """

    def __init__(self, n_components: int = 16) -> None:
        self.n_components = n_components

    def measure(self) -> Measure:
        """Return what is measured."""
        return Measure("kant")

    def reducer(self, n_samples: int) -> Any:
        """Return the step that finds the components."""
        check_counts(self, "n_components")
        if n_samples < 2:
            raise ValueError("principal components cannot be found from 1 sample")
        components = PCA(min(self.n_components, PATTERN_BYTES, n_samples), svd_solver="full")
        return ColumnTransformer(
            [
                ("correlations", "passthrough", slice(N_CORRELATIONS)),
                ("components", components, slice(N_CORRELATIONS, None)),
            ]
        )


class ValueTransform(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):
    """The paper's 1/x, √x and log x, made to take zero and negative values.

    Parameters
    ----------
    kind
        'reciprocal' is 1 / |x|, 'sqrt' is √|x| and 'log' is log(1 + |x|). Each keeps the sign of
        x, and leaves 0 as it is.

    Examples
    --------
    >>> ValueTransform("sqrt").fit_transform([[9, -4]]).tolist()
    [[3.0, -2.0]]
    """

    def __init__(self, kind: str = "log") -> None:
        self.kind = kind

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        """Note the number of features."""
        validate_data(self, X)
        check_choice(self, "kind", VALUE_TRANSFORMS)
        self.chain_ = [Values(self.kind)]
        return self

    def transform(self, X: ArrayLike) -> Array:
        """Return the values in the shape of X."""
        rows = read_rows(self, X)
        return self.chain_[0](rows)
