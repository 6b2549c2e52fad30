"""The statistical tests of NIST SP 800-22 rev 1a, with one verdict on them all."""

from bitsleuth.audit.nist.result import NistResult
from bitsleuth.audit.nist.suite import audit_nist

__all__ = ["NistResult", "audit_nist"]
