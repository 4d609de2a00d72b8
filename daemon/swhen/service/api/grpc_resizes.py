"""The Resizes service: from gRPC's messages to the resize handlers and back."""

# ruff: noqa: N802 - gRPC names the methods

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from swhen.api import resize_pb2 as pb
from swhen.api.convert import from_message, to_message
from swhen.api.resize_pb2_grpc import ResizesServicer
from swhen.jobs.resizing import ResizeOutcome, SyncPoint
from swhen.service.api.grpc_forecasts import Context, Identify, calling
from swhen.service.metrics import timing
from swhen.service.resizing.handlers import ResizeHandlers

SERVICE = pb.DESCRIPTOR.services_by_name["Resizes"].full_name

_THREADS = ThreadPoolExecutor(8, "resizes")
"""These calls may wait for slurmctld, and must not take the forecasts' threads meanwhile."""


class ResizesService(ResizesServicer):
    def __init__(
        self, handlers: ResizeHandlers, identify: Identify, wake: Callable[[], None]
    ) -> None:
        self._handlers, self._identify, self._wake = handlers, identify, wake

    def Check(self, request: pb.SyncPoint, context: Context) -> pb.Verdict:
        with timing("Check"), calling(self._identify, context) as caller:
            verdict = self._handlers.check(caller, from_message(request, SyncPoint))
            return to_message(verdict, pb.Verdict)

    def Claim(self, request: pb.ClaimRequest, context: Context) -> pb.ClaimResponse:
        with timing("Claim"), calling(self._identify, context) as caller:
            self._handlers.claim(caller, request.job_id, request.expander_id)
            return pb.ClaimResponse()

    def Settle(self, request: pb.Outcome, context: Context) -> pb.SettleResponse:
        with timing("Settle"), calling(self._identify, context) as caller:
            self._handlers.settle(caller, from_message(request, ResizeOutcome))
            self._wake()
            return pb.SettleResponse()

    def GetSizes(self, request: pb.SizesRequest, context: Context) -> pb.Sizes:
        with timing("GetSizes"), calling(self._identify, context) as caller:
            return to_message({"sizes": self._handlers.sizes_of(caller, request.job_id)}, pb.Sizes)


for _name in "Check", "Claim", "Settle", "GetSizes":
    getattr(ResizesService, _name).experimental_thread_pool = _THREADS
