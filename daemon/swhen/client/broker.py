"""Asking several sites at once. One that is dead, slow or unwilling is named and left out."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple, Self

from swhen.brokering.plans import rank_plans
from swhen.brokering.selection import select_queue
from swhen.client.connection import Client, Tls
from swhen.jobs.brokering import Criteria, Placement, Plan, PlanRanking, Queue, Selection
from swhen.jobs.errors import SwhenError
from swhen.jobs.forecast import Forecast, Status
from swhen.jobs.submission import Submission, one_for_each_partition


class Brokered(NamedTuple):
    """The queue that a broker chose, and the sites that it had to leave out."""

    selection: Selection
    left_out: dict[str, str]
    """Why each site that gave no answer did not."""


class Broker:
    """Asks several daemons at once, within one `timeout`. `sites` maps any name to an address."""

    def __init__(self, sites: Mapping[str, str], timeout: float = 2, tls: Tls | None = None):
        self._clients = {
            name: Client(address, timeout, None if address.startswith(("unix:", "/")) else tls)
            for name, address in sites.items()
        }

    def select_queue(
        self,
        submissions: Submission | Mapping[str, Submission],
        deadline: float | None = None,
        probability: float | None = None,
    ) -> Brokered:
        """One submission goes to every site; a mapping gives each site its own."""
        if isinstance(submissions, Submission):
            submissions = dict.fromkeys(self._clients, submissions)
        questions = {site: one_for_each_partition(each) for site, each in submissions.items()}
        answers, left_out = self._ask(questions)
        queues = [Queue(site, forecast) for site, each in answers.items() for forecast in each]
        return Brokered(select_queue(queues, deadline, probability), left_out)

    def select_plan(self, plans: Sequence[Plan], criteria: Criteria) -> PlanRanking:
        """A plan with a part at a site that gave no answer is dropped, with that as the reason."""
        questions = defaultdict(list)
        for part in dict.fromkeys(part for plan in plans for part in plan.placements):
            questions[part.site].append(part.submission)
        answers, left_out = self._ask(questions)

        def forecast(part: Placement) -> Forecast:
            if part.site in left_out:
                return Forecast(Status.STALE, 0, left_out[part.site])
            return answers[part.site][questions[part.site].index(part.submission)]

        return rank_plans(plans, criteria, forecast)

    def close(self) -> None:
        for client in self._clients.values():
            client.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _ask(
        self, questions: Mapping[str, Sequence[Submission]]
    ) -> tuple[dict[str, list[Forecast]], dict[str, str]]:
        if unknown := sorted(questions.keys() - self._clients.keys()):
            raise SwhenError(
                f"a site must be one of {', '.join(self._clients)}, not {unknown[0]!r}"
            )
        with ThreadPoolExecutor(len(questions) or 1) as pool:
            calls = {s: pool.submit(self._clients[s].forecasts, q) for s, q in questions.items()}
        answers, left_out = {}, {}
        for site, call in calls.items():
            try:
                answers[site] = call.result()
            except SwhenError as error:
                left_out[site] = str(error)
        return answers, left_out
