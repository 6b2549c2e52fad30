"""Find and locate leaks in a cipher or generator."""

from typing import TYPE_CHECKING

from bitsleuth.core.lazy import lazy_names

if TYPE_CHECKING:
    from bitsleuth.audit.oracle import assert_no_leak, audit_oracle
    from bitsleuth.audit.result import Audit, Finding
    from bitsleuth.audit.sets import audit_compare
    from bitsleuth.audit.streams import audit_stream

__all__ = ["Audit", "Finding", "assert_no_leak", "audit_compare", "audit_oracle", "audit_stream"]

# `audit nist` needs none of the learners, and a stream none of the ciphers.
__getattr__ = lazy_names(
    __name__,
    oracle=["assert_no_leak", "audit_oracle"],
    result=["Audit", "Finding"],
    sets=["audit_compare"],
    streams=["audit_stream"],
)
