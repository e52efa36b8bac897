"""A client of dedupd, which deduplicates and decontaminates training data."""
