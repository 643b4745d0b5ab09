"""The contract of CrawlQueue, on SQLite and on Redis."""

import itertools
import time
from contextlib import ExitStack, closing
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scrapy.settings import Settings

from crawlers.storage.queue import (
    DEFERRED,
    END_REASON_KEY,
    RANKS_PER_LEVEL,
    EntryState,
    LeaseRequest,
    QueueChanges,
    QueueOutOfSyncError,
)
from crawlers.storage.queue_entry import QueueEntry
from crawlers.storage.redis.queue import RedisQueue
from crawlers.storage.redis.server import RedisServer
from crawlers.storage.rows import CrawlInfo
from crawlers.storage.sqlite.database import SqliteDatabase
from crawlers.storage.sqlite.queue.queue import SqliteQueue
from tests.support.project import wait_until

LEASE_ALL = LeaseRequest(total=1000)
_crawl_numbers = itertools.count()


@pytest.fixture
def open_queue(tmp_path, redis):
    with ExitStack() as stack:

        def open_backend_queue(backend, name="crawl"):
            if backend == "sqlite":
                queue = SqliteQueue(SqliteDatabase(tmp_path / name))
            else:
                server = stack.enter_context(closing(RedisServer(redis.url, Settings())))
                queue = RedisQueue(server, CrawlInfo(name, "site", {}, {}), worker_timeout=1)
            queue.join()
            return stack.enter_context(closing(queue))

        yield open_backend_queue


@pytest.fixture(params=["sqlite", "redis"])
def start_worker(request, open_queue):
    return lambda name="crawl": open_queue(request.param, name)


def build_entry(key, rank=0, host="a", **fields):
    return QueueEntry(str(key), f"http://{host}/{key}", rank=rank, **fields)


def lease_keys(queue, lease_request=LEASE_ALL, **changes):
    return [entry.key for entry in queue.sync(QueueChanges(**changes), lease_request).leases]


def build_acknowledgements(*keys, state=EntryState.DONE):
    return [(key, state, True) for key in keys]


def test_entries_round_trip_and_are_leased_by_rank_then_insertion_order(start_worker):
    new_entries = [
        build_entry("c", 2),
        build_entry("b", 1, found_on="é"),
        build_entry("a", 1, kind="image"),
    ]
    leases = start_worker().sync(QueueChanges(enqueued=new_entries), LEASE_ALL).leases
    assert leases == [new_entries[2], new_entries[1], new_entries[0]]


def test_a_key_is_enqueued_once_and_leased_to_one_worker(start_worker):
    first, second = start_worker(), start_worker()
    assert lease_keys(first, enqueued=[build_entry(1), build_entry(1)]) == ["1"]
    assert lease_keys(second, enqueued=[build_entry(1)]) == []
    assert (
        lease_keys(first, acknowledged=build_acknowledgements("1"), enqueued=[build_entry(1)]) == []
    )
    assert lease_keys(second, requeued=[build_entry(1)]) == ["1"]


def test_only_skipped_keys_are_restored_and_they_count_towards_the_page_limit(start_worker):
    queue, entries = start_worker(), [*map(build_entry, ["done", "a", "b"])]
    acknowledged = [("a", EntryState.SKIPPED, True), ("b", EntryState.SKIPPED, True)]
    acknowledged += build_acknowledgements("done")
    changes = QueueChanges(acknowledged=acknowledged, restored=entries)
    result = queue.sync(changes, LeaseRequest(total=10, max_pages=2))
    assert [entry.key for entry in result.leases] == ["a"]


def test_suppression_skips_only_keys_that_were_never_leased(start_worker):
    queue = start_worker()
    assert lease_keys(queue, enqueued=[build_entry("leased"), build_entry("done")]) == [
        "leased",
        "done",
    ]
    keys = ["leased", "done", "waiting", "new"]
    assert (
        lease_keys(
            queue,
            acknowledged=build_acknowledgements("done"),
            enqueued=[build_entry("waiting")],
            suppressed=keys,
        )
        == []
    )
    assert lease_keys(queue, enqueued=[*map(build_entry, keys)]) == []
    counts = queue.get_counts()
    assert (counts.leased, counts.done, counts.budgeted, counts.waiting) == (1, 1, 2, 1)


def test_crawls_do_not_share_a_queue(start_worker):
    lease_keys(start_worker("first"), LeaseRequest(), enqueued=[build_entry(1)])
    assert lease_keys(start_worker("second")) == []


def test_a_lower_rank_replaces_a_waiting_page(start_worker):
    queue = start_worker()
    lease_keys(queue, LeaseRequest(), enqueued=[build_entry(1, 5, depth=5), build_entry(2, 3)])
    leases = queue.sync(
        QueueChanges(enqueued=[build_entry(1, 1, depth=1), build_entry(2, 4)]), LEASE_ALL
    ).leases
    assert [(entry.key, entry.rank) for entry in leases] == [("1", 1), ("2", 3)]


def test_max_pages_is_exact_and_excludes_skipped_pages(start_worker):
    first, second, lease_request = (
        start_worker(),
        start_worker(),
        LeaseRequest(total=2, max_pages=3),
    )
    assert lease_keys(first, lease_request, enqueued=[*map(build_entry, range(9))]) == ["0", "1"]
    assert lease_keys(second, lease_request, enqueued=[build_entry("i", kind="image")]) == [
        "i",
        "2",
    ]
    first.leave()
    assert lease_keys(second, lease_request) == ["0", "1"]
    assert lease_keys(second, lease_request, acknowledged=build_acknowledgements("0", "1")) == []
    assert lease_keys(
        second, lease_request, acknowledged=build_acknowledgements("2", state=EntryState.SKIPPED)
    ) == ["3"]


def test_a_level_waits_for_lower_levels_on_all_workers(start_worker):
    first, second, lease_request = (
        start_worker(),
        start_worker(),
        LeaseRequest(total=9, by_level=True),
    )
    assert lease_keys(
        first, lease_request, enqueued=[build_entry(0), build_entry(1, RANKS_PER_LEVEL, host="b")]
    ) == ["0"]
    assert lease_keys(second, lease_request) == []
    assert lease_keys(first, lease_request, acknowledged=build_acknowledgements("0")) == ["1"]


def test_a_rescheduled_entry_is_leased_when_due_after_its_worker_leaves(start_worker):
    first = start_worker()
    lease_keys(first, enqueued=[build_entry(1)])
    started_at = time.monotonic()
    result = first.sync(QueueChanges(rescheduled=[(build_entry(1, tries=1), 0.3)]), LEASE_ALL)
    assert (result.leases, result.counts.pending) == ([], 1)
    first.leave()
    second = start_worker()
    while not (leases := second.sync(QueueChanges(), LEASE_ALL).leases):
        time.sleep(0.02)
    assert leases[0].tries == 1 and time.monotonic() - started_at >= 0.3


def test_leases_are_reclaimed_from_a_dead_worker_but_not_from_an_idle_worker(start_worker):
    dead, slow, other = start_worker(), start_worker(), start_worker()
    lease_keys(dead, enqueued=[build_entry("dead")])
    lease_keys(slow, enqueued=[build_entry("slow")])
    dead.close()
    reclaimed = []
    for _ in range(25):
        time.sleep(0.1)
        reclaimed += lease_keys(other)
    assert reclaimed == ["dead"]
    assert sorted(other.list_workers()) == sorted([slow.worker_id, other.worker_id])


def test_only_reclaimed_leases_increment_crash_count(start_worker):
    original = build_entry("a", request={"callback": None, "meta": {"list": [], "big": 2**60}})
    survivor = start_worker()
    lease_keys(survivor, LeaseRequest(), enqueued=[original])
    for crash_count in range(3):
        queue = start_worker()
        expected = [replace(original, crash_count=crash_count)]
        assert queue.sync(QueueChanges(), LEASE_ALL).leases == expected
        queue.leave()
        queue.join()
        assert queue.sync(QueueChanges(), LEASE_ALL).leases == expected
        queue.close()
        wait_until(
            lambda: not survivor.sync(QueueChanges(), LeaseRequest()).counts.leased,
            poll_interval=0.1,
        )


def test_deferred_entries_wait_for_all_other_work(start_worker):
    first, second = start_worker(), start_worker()
    lease_keys(
        first, enqueued=[build_entry("deferred"), build_entry("delayed"), build_entry("leased")]
    )
    assert not lease_keys(
        first, rescheduled=[(build_entry("deferred"), DEFERRED), (build_entry("delayed"), 0.5)]
    )
    assert not lease_keys(first, acknowledged=build_acknowledgements("leased"))
    time.sleep(0.6)
    assert lease_keys(first) == ["delayed"]
    assert not lease_keys(second)
    assert not lease_keys(
        first, LeaseRequest(total=5, pages=0), acknowledged=build_acknowledgements("delayed")
    )
    assert lease_keys(second) == ["deferred"]


def test_rejoining_releases_leases_except_retained_keys(start_worker):
    queue = start_worker()
    lease_keys(queue, enqueued=[build_entry(1), build_entry(2)])
    queue.join(retained_keys=["1"])
    assert lease_keys(queue) == ["2"]


def test_shared_state_reaches_each_worker_once(start_worker):
    first, second = start_worker(), start_worker()
    second.sync(QueueChanges(), LeaseRequest())
    lease_keys(first, shared_state={"a": "é"})
    assert [second.sync(QueueChanges(), LeaseRequest()).shared_state for _ in range(2)] == [
        {"a": "é"},
        {},
    ]


def test_host_slots_and_pauses_apply_to_all_workers(start_worker):
    first, second = start_worker(), start_worker()
    assert first.acquire_host_slot("a", 60) == second.acquire_host_slot("b", 60) == 0
    assert 50 < second.acquire_host_slot("a", 60) <= 60
    lease_keys(
        first,
        LeaseRequest(),
        enqueued=[build_entry(1, host="c"), build_entry(2)],
        pauses={"c": 100},
    )
    result = second.sync(QueueChanges(pauses={"c": 1}), LEASE_ALL)
    assert [entry.key for entry in result.leases] == ["2"]
    assert 90 < result.pauses["c"] <= 100 and second.acquire_host_slot("c", 1) > 90


def test_consecutive_syncs_lease_from_every_host(start_worker):
    queue, lease_request = start_worker(), LeaseRequest(total=1000, per_host=1)
    new_entries = [
        build_entry(f"{host}/{n}", host=f"h{host}") for host in range(450) for n in range(5)
    ]
    keys = (
        lease_keys(queue, lease_request, enqueued=new_entries)
        + lease_keys(queue, lease_request)
        + lease_keys(queue, lease_request)
    )
    assert sorted(keys) == sorted(f"{host}/0" for host in range(450))


def test_an_ended_queue_reports_the_reason_and_ignores_changes(start_worker):
    first, second = start_worker(), start_worker()
    lease_keys(
        first, LeaseRequest(), enqueued=[build_entry(1)], acknowledged=build_acknowledgements("2")
    )
    first.end("page_limit")
    result = second.sync(QueueChanges(enqueued=[build_entry(3)]), LEASE_ALL)
    assert (result.shared_state[END_REASON_KEY], result.leases, result.counts.done) == (
        "page_limit",
        [],
        1,
    )
    assert not list(second.iter_unfinished())
    second.delete()
    second.join()
    assert lease_keys(second, enqueued=[build_entry(2)]) == ["2"]


def test_redis_raises_out_of_sync_after_data_loss(open_queue, redis):
    queue = open_queue("redis")
    lease_keys(queue, enqueued=[build_entry(1)])
    with closing(RedisServer(redis.url, Settings())) as server, server.use_client() as client:
        client.flushall()
    with pytest.raises(QueueOutOfSyncError):
        lease_keys(queue, acknowledged=build_acknowledgements("1"))


key_numbers = st.integers(0, 11)
entries = st.builds(
    lambda key, level, offset: build_entry(
        key,
        level * RANKS_PER_LEVEL + offset,
        host="abc"[key % 3],
        kind="page" if key % 4 else "image",
    ),
    key_numbers,
    st.integers(0, 2),
    st.integers(0, 3),
)
lease_requests = st.builds(
    LeaseRequest,
    total=st.integers(0, 6),
    pages=st.integers(0, 6),
    per_host=st.integers(1, 4),
    hosts=st.dictionaries(
        st.sampled_from("abc"), st.tuples(st.integers(0, 3), st.just(RANKS_PER_LEVEL))
    ),
    rank_span=st.sampled_from([1, 2**50]),
    by_level=st.booleans(),
    max_pages=st.just(6),
)
steps = st.tuples(
    st.integers(0, 1),
    st.lists(entries, max_size=6),
    st.lists(st.sampled_from(["done", "failed", "skipped", "rescheduled", "kept"]), max_size=4),
    lease_requests,
    st.booleans(),
)


@settings(max_examples=60)
@given(st.lists(steps, max_size=12))
def test_both_backends_return_equal_results_and_lose_no_entry(open_queue, scenario):
    name = f"crawl{next(_crawl_numbers)}"
    backends = [[open_queue(backend, name) for _ in range(2)] for backend in ("sqlite", "redis")]
    leased, enqueued_keys, finished = [[], []], set(), set()
    for index, new_entries, outcomes, lease_request, rejoins in scenario:
        changes = QueueChanges(enqueued=new_entries)
        enqueued_keys |= {entry.key for entry in new_entries}
        for entry, outcome in list(zip(leased[index], outcomes, strict=False)):
            if outcome == "rescheduled":
                changes.rescheduled.append((entry, -1))
            elif outcome != "kept":
                changes.acknowledged.append((entry.key, EntryState[outcome.upper()], entry.is_page))
                finished.add(entry.key)
            if outcome != "kept":
                leased[index].remove(entry)
        result, redis_result = (queues[index].sync(changes, lease_request) for queues in backends)
        result.counts.elapsed = redis_result.counts.elapsed
        assert (result.leases, result.counts) == (redis_result.leases, redis_result.counts)
        assert result.counts.budgeted <= 6
        leased_keys = {entry.key for entry in itertools.chain(*leased)}
        assert not {entry.key for entry in result.leases} & (finished | leased_keys)
        leased[index] += result.leases
        if rejoins:
            leased[index] = leased[index][:1]
            for queues in backends:
                queues[index].join([entry.key for entry in leased[index]])
    for queues in backends:
        assert {entry.key for entry, _ in queues[0].iter_unfinished()} == enqueued_keys - finished
        for queue in queues:
            queue.close()
