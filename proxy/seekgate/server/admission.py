"""How many requests may be in flight, in all and for each client."""

from collections import defaultdict

from seekgate.server.auth import Client
from seekgate_rewriters.errors import BadRequestError, TooManyRequestsError, UnavailableError


class Admission:
    """Counts the places that are taken. A request takes one for each of its choices."""

    def __init__(self, max_requests: int) -> None:
        self.max_requests = max_requests
        self.in_flight = 0
        # By name, so that the counts outlast a reload.
        self._by_client: defaultdict[str, int] = defaultdict(int)

    def take(self, client: Client, places: int) -> None:
        share = client.max_requests
        if share and self._by_client[client.name] + places > share:
            raise TooManyRequestsError(f"rate limit: the client {client.name!r} may have {share} requests in flight")
        if self.in_flight + places > self.max_requests:
            raise UnavailableError(f"the proxy is overloaded: {self.in_flight} requests are in flight")
        self.in_flight += places
        self._by_client[client.name] += places

    def give_back(self, client: Client, places: int) -> None:
        self.in_flight -= places
        self._by_client[client.name] -= places

    def check_choices(self, client: Client, choices: int) -> None:
        """Refuses a number that no retry could get."""
        limit = min(self.max_requests, client.max_requests or self.max_requests)
        if choices > limit:
            raise BadRequestError(f"each choice counts as a request, and at most {limit} may be in flight", "n")
