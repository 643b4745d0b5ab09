"""Selects the waiting entries to lease. `lease_entries` in redis/sync.lua has the same rules."""

from collections.abc import Sequence

from crawlers.storage.queue import UNLIMITED, LeaseRequest

type LeaseCandidate = tuple[int, int, int, int]
"""`is_unbudgeted`, rank, row id and `is_page`. Candidates sort in lease order."""


def select_leases(
    host_queues: Sequence[tuple[str, Sequence[LeaseCandidate]]],
    request: LeaseRequest,
    budget: int,
    max_rank: int,
) -> list[int]:
    """Return the row ids to lease, in order, given the first candidates of each host.

    `budget` and `max_rank` limit the number and the rank of the unbudgeted pages.
    """
    eligible: list[LeaseCandidate] = []
    for host, rows in host_queues:
        capacity, rank_limit = request.hosts.get(host, (request.per_host, UNLIMITED))
        min_rank = min((rank for is_unbudgeted, rank, _, _ in rows if is_unbudgeted), default=0)
        rank_limit = min(rank_limit, max_rank, min_rank + request.rank_span)
        eligible += [row for row in sorted(rows)[:capacity] if not row[0] or row[1] <= rank_limit]
    row_ids: list[int] = []
    page_capacity = request.pages
    for is_unbudgeted, _, row_id, is_page in sorted(eligible):
        if len(row_ids) < request.total and is_page <= page_capacity and is_unbudgeted <= budget:
            row_ids.append(row_id)
            page_capacity -= is_page
            budget -= is_unbudgeted
    return row_ids
