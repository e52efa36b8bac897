import dedupd
import pytest
from harness import page


@pytest.fixture(autouse=True)
def monday(client):
    client.ingest_many(map(page, range(3)))
    client.freeze("monday", split="100/0/0", activate=True)


def test_models_are_recorded_with_their_ancestry(client):
    with dedupd.Training("base", client, model="base-final") as run:
        assert run.checkpoint("base-1").snapshots == [run.snapshot] == ["monday"]
    client.freeze("tuesday", activate=True)
    with dedupd.Training("tune", client, parents=["base-final"], model="tuned"):
        pass
    assert client.model("tuned").snapshots == ["monday", "tuesday"]


def test_a_moved_fence_stops_the_next_checkpoint(daemon, client):
    saved = []
    with pytest.raises(dedupd.Denied, match="fence is now 2"), dedupd.Training("base", client, model="final") as run:
        for step in range(3):
            run.checkpoint(f"base-{step}")
            saved.append(step)
            daemon.protect("later", page(1))
    assert saved == [0]
    assert client.model("base-0").frozen_evals == ["later"]
    for name in ("base-1", "final"):
        with pytest.raises(dedupd.NotFound):
            client.model(name)
    with pytest.raises(dedupd.Denied), dedupd.Training("base", client):
        pytest.fail("it trained on a stale snapshot")


def test_a_fence_that_moves_after_the_last_checkpoint_still_raises(daemon, client):
    with pytest.raises(dedupd.Denied), dedupd.Training("base", client, model="final"):
        daemon.protect("later", page(1))
    assert client.model("final").frozen_evals == ["later"]


def test_no_checkpoint_without_the_daemon(daemon):
    with pytest.raises(dedupd.Unreachable), dedupd.Training("base", daemon.client(retry_for=0)) as run:
        daemon.kill()
        run.checkpoint("base-1")
        pytest.fail("it saved unchecked")


def test_a_run_resumes_on_its_own_snapshot(client):
    with dedupd.Training("base", client, snapshot="monday") as first:
        first.checkpoint("base-1")
    client.freeze("tuesday", activate=True)
    with (
        pytest.raises(dedupd.Denied, match="would be for 'tuesday'"),
        dedupd.Training("base", client, snapshot="monday"),
    ):
        pytest.fail("its permit is for other data")
    with dedupd.Training("base", client, snapshot="monday", permit=first.permit.permit) as again:
        assert again.checkpoint("base-1").snapshots == again.checkpoint("base-2").snapshots == ["monday"]
    with pytest.raises(ValueError, match="for the run 'base'"), dedupd.Training("other", client, permit=first.permit):
        pass


def test_a_misspelt_parent_fails_before_training(client):
    with pytest.raises(dedupd.NotFound), dedupd.Training("tune", client, parents=["bsae"]):
        pytest.fail("it began")
