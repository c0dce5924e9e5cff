import json
import pickle
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest
from botocore.exceptions import ClientError
from s3fs.errors import translate_boto_error

from spkarchive.errors import UserError
from spkarchive.progress import Progress
from spkarchive.storage import lease
from spkarchive.storage.files import StorageError, locate, read_bytes, sizes_in, write_bytes
from spkarchive.storage.lease import Lease, is_held


@pytest.fixture(params=["disk", "s3"])
def root(request, tmp_path, monkeypatch):
    monkeypatch.setattr(lease, "RENEW_SECONDS", 0.05)
    return str(tmp_path) if request.param == "disk" else request.getfixturevalue("s3")


def lease_of_another_host(root, number):
    holder = {"token": "t", "host": "elsewhere", "processes": "", "pid": 1, "renewed": time.time()}
    holder["brief"] = False
    write_bytes(f"{root}/lock/{number}.json", json.dumps(holder).encode())


def test_a_second_writer_is_refused_until_the_first_ends(root):
    with Lease(root):
        assert is_held(root)
        with pytest.raises(UserError, match=r"another run \(process \d+"), Lease(root):
            pass
    assert not is_held(root)
    with Lease(root) as second:
        second.check()
    assert not sizes_in(root)


def test_a_brief_holder_is_waited_for_but_not_for_ever(root, monkeypatch):
    class Waiting(Progress):
        """Ends the first lease once it has been renewed during the wait."""

        def advance(self, units=1, audio_seconds=0):
            records.add(read_bytes(f"{root}/lock/1.json"))
            if len(records) > 3:
                first.close()

    records = set()
    with ExitStack() as first:
        first.enter_context(Lease(root, brief=True))
        with Lease(root, Waiting(), brief=True):
            assert len(records) > 3
            monkeypatch.setattr(lease, "PATIENCE_SECONDS", 0.1)
            with pytest.raises(UserError, match="another run"), Lease(root):
                pass


def test_a_lease_that_is_not_renewed_runs_out(root, monkeypatch):
    monkeypatch.setattr(lease, "LEASE_SECONDS", 0.2)
    lease_of_another_host(root, 9)
    with Lease(root):
        assert "10.json" in sizes_in(f"{root}/lock")


def test_of_two_runs_that_find_a_dead_lease_one_succeeds_it(root, monkeypatch):
    wait, answers = Lease._wait_for_turn, [{}, {}]
    monkeypatch.setattr(
        Lease, "_wait_for_turn", lambda own: answers.pop() if answers else wait(own)
    )
    with Lease(root) as first:
        with pytest.raises(UserError, match="another run"), Lease(root):
            pass
        first.check()


def test_a_writer_that_lost_its_lease_cannot_commit(root):
    with Lease(root) as first:
        lease_of_another_host(root, 2)
        with pytest.raises(StorageError, match="taken over"):  # which stops a worker's whole run
            pickle.loads(pickle.dumps(first.claim)).check()
    assert is_held(root)


def test_runs_that_start_together_never_hold_the_lease_together(tmp_path, monkeypatch):
    monkeypatch.setattr(lease, "RENEW_SECONDS", 0.005)
    start, inside = threading.Barrier(4), []

    def contend(_):
        start.wait()
        with Lease(str(tmp_path), brief=True):
            inside.append(None)
            time.sleep(0.001)
            together = len(inside)
            inside.pop()
        return together

    with ThreadPoolExecutor(4) as threads:
        assert set(threads.map(contend, range(400))) == {1}


def test_a_run_that_judged_an_old_lease_dead_does_not_displace_a_newcomer(root, monkeypatch):
    with Lease(root) as newcomer:
        wait, answers = Lease._wait_for_turn, [{7: None}]
        monkeypatch.setattr(
            Lease, "_wait_for_turn", lambda own: answers.pop() if answers else wait(own)
        )
        with pytest.raises(UserError, match="is writing to"), Lease(root):
            pass
        newcomer.check()


def test_a_conflict_on_s3_is_tried_again(s3, monkeypatch):
    store = locate(s3)[0]
    answer = {
        "Error": {"Code": "ConditionalRequestConflict", "Message": "in progress"},
        "ResponseMetadata": {"HTTPStatusCode": 409},
    }

    def conflict(*_, **__):
        patch.undo()
        raise translate_boto_error(ClientError(answer, "PutObject"))

    monkeypatch.setattr(lease, "RENEW_SECONDS", 0.05)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(store, "pipe_file", conflict)
        with Lease(s3):
            assert is_held(s3) and store.pipe_file is not conflict


def test_a_run_that_is_suspended_as_it_renews_does_not_get_its_lease_back(root, monkeypatch):
    monkeypatch.setattr(lease, "RENEW_SECONDS", 3600)
    monkeypatch.setattr(lease, "CLOCK_SKEW_SECONDS", -1)  # So that any lease looks dead.
    with Lease(root) as suspended:
        record = suspended._record

        def after_another_run(renewed):
            with Lease(root) as other:
                other.check()
            assert not is_held(root)
            return record(renewed)

        monkeypatch.setattr(suspended, "_record", after_another_run)
        suspended._rewrite(time.time())
        with pytest.raises(StorageError, match="taken over"):
            suspended.check()
    monkeypatch.setattr(lease, "CLOCK_SKEW_SECONDS", 300)
    with Lease(root) as later:
        later.check()
    assert not is_held(root) and list(sizes_in(root)) == ["lock/3.json"]
