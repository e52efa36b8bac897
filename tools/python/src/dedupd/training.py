"""The gate, for a training loop."""

from collections.abc import Iterable
from typing import Self

from dedupd.client import Client
from dedupd.errors import Denied
from dedupd.results import Model, Permit


class Training:
    """Holds a permit for the length of a `with` block, and raises Denied once it has lapsed.

    `snapshot` is the one that the loop reads: no other will do. `model` is recorded when the block ends well.
    `parents` are the models that the run starts from, and `permit` is that of a run to resume.
    """

    permit: Permit

    def __init__(
        self,
        run: str,
        client: Client | None = None,
        *,
        snapshot: str | None = None,
        model: str | None = None,
        parents: Iterable[str] = (),
        permit: Permit | str | None = None,
    ) -> None:
        self.run, self.client = run, client or Client()
        self._snapshot, self._model, self._resumed = snapshot, model, permit
        self._parents = [parents] if isinstance(parents, str) else list(parents)

    def __enter__(self) -> Self:
        # A misspelt parent should fail now, and not hours later at the first checkpoint.
        for parent in self._parents:
            self.client.model(parent)
        if self._resumed:
            self.permit = self.client.check_permit(self._resumed)
            if self.permit.run != self.run:
                raise ValueError(f"the permit is for the run {self.permit.run!r}, not {self.run!r}")
        else:
            # A permit ties the run to its snapshot for good, so none is taken for the wrong one.
            self._require(self.client.status().active_snapshot)
            self.permit = self.client.request_permit(self.run)
        self._require(self.permit.snapshot)
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        if failure is None:
            # Even under a lapsed permit: the model exists by now, and only a recorded one can be warned about.
            if self._model:
                self.client.add_model(self._model, self.permit, self._parents)
            self.check()

    @property
    def snapshot(self) -> str:
        return self.permit.snapshot

    def check(self) -> None:
        self.client.check_permit(self.permit)

    def checkpoint(self, name: str) -> Model:
        """Call it before saving: it checks the permit, and then records the model."""
        self.check()
        return self.client.add_model(name, self.permit, self._parents)

    def _require(self, offered: str | None) -> None:
        if self._snapshot and offered and offered != self._snapshot:
            raise Denied(f"the run reads snapshot {self._snapshot!r}, and its permit would be for {offered!r}", 409)
