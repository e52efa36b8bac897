"""A client of dedupd, which deduplicates and decontaminates training data."""

from dedupd.client import Client
from dedupd.errors import Denied, Error, NotFound, Refused, Unchecked, Unreachable
from dedupd.results import Match, Member, Model, Permit, Rejected, Snapshot, Status, Verdict
from dedupd.training import Training

__all__ = [
    "Client",
    "Denied",
    "Error",
    "Match",
    "Member",
    "Model",
    "NotFound",
    "Permit",
    "Refused",
    "Rejected",
    "Snapshot",
    "Status",
    "Training",
    "Unchecked",
    "Unreachable",
    "Verdict",
]
