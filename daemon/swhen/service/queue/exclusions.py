"""Keeping out of the scheduler model the jobs, nodes and reservations on which it fails.

The model fails as a whole, so the record at fault is found by trying halves.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, Generic, TypeVar

from swhen.jobs.job import Job
from swhen.jobs.left_out import Kind, omissions
from swhen.jobs.site import Node, Reservation, Site

_Model = TypeVar("_Model")
_Record = TypeVar("_Record")
_PLAIN_NODE = Node("plain", (), 1, 1)
_MOST_TRIES = 100
"""For each kind in one round. The next round goes on with what is left."""


class Exclusions:
    def __init__(self) -> None:
        self._nodes = _Excluded[Node]("node", lambda node: node.name)
        self._reservations = _Excluded[Reservation]("reservation", lambda each: each.name)
        self._jobs = _Excluded[Job]("job", lambda job: job.job_id, _as_asked)

    def build(
        self, make: Callable[[Sequence[Job], Site], _Model], jobs: Sequence[Job], site: Site
    ) -> _Model:
        """Raises what `make` does, if leaving records out does not help."""
        try:
            return make(self._jobs.kept(jobs), self._kept(site))
        except Exception:
            self._search_site(lambda part: make((), part), site)
        site = self._kept(site)
        self._jobs.search(jobs, lambda some: make(some, site))
        return make(self._jobs.kept(jobs), site)

    def _search_site(self, make: Callable[[Site], object], site: Site) -> None:
        bare = replace(site, reservations=())
        make(replace(bare, named_nodes=(_PLAIN_NODE,)))  # If even that fails, no node is at fault.
        self._nodes.search(site.named_nodes, lambda some: make(replace(bare, named_nodes=some)))
        make(bare := self._kept(bare))
        self._reservations.search(
            site.reservations, lambda some: make(replace(bare, reservations=some))
        )

    def _kept(self, site: Site) -> Site:
        if not self._nodes and not self._reservations:
            return site
        nodes = self._nodes.kept(site.named_nodes)
        reservations = self._reservations.kept(site.reservations) if site.reservations else ()
        return replace(site, named_nodes=tuple(nodes), reservations=tuple(reservations))


class _Excluded(Generic[_Record]):
    """Records of one kind. One that changes gets another chance."""

    def __init__(
        self,
        kind: Kind,
        name_of: Callable[[_Record], Any],
        terms_of: Callable[[_Record], object] = lambda record: record,
    ) -> None:
        self._kind, self._name_of, self._terms_of = kind, name_of, terms_of
        self._found: dict[object, tuple[object, Exception]] = {}

    def __len__(self) -> int:
        return len(self._found)

    def kept(self, records: Sequence[_Record]) -> Sequence[_Record]:
        if not self._found:
            return records
        self._found = {
            name: found
            for each in records
            if (found := self._found.get(name := self._name_of(each)))
            if found[0] == self._terms_of(each)
        }
        for name, (_, error) in self._found.items():
            omissions.add(self._kind, name, "modelled", error)
        return [each for each in records if self._name_of(each) not in self._found]

    def search(
        self, records: Sequence[_Record], attempt: Callable[[tuple[_Record, ...]], object]
    ) -> None:
        by_name: dict[object, list[_Record]] = {}
        for each in self.kept(records):
            by_name.setdefault(self._name_of(each), []).append(each)
        suspects = [list(by_name)] if by_name else []
        for _ in range(_MOST_TRIES):
            if not suspects:
                return
            names = suspects.pop()
            try:
                attempt(tuple(each for name in names for each in by_name[name]))
            except Exception as error:
                if half := len(names) // 2:
                    suspects += [names[half:], names[:half]]
                else:
                    terms = self._terms_of(by_name[names[0]][0])
                    self._found[names[0]] = terms, error.with_traceback(None)


def _as_asked(job: Job) -> object:
    return job.state, job.request, job.submission, job.allocation, job.waiting.dependency
