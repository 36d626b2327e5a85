"""The way in for every AWS call: authenticate, decode, log, disturb, check, authorise, handle, page, encode."""

import time
from collections import defaultdict

from sandbox import crashes
from sandbox.aws import services
from sandbox.aws.basics import AwsError, Json
from sandbox.aws.call import Call
from sandbox.aws.faults import Fault, RateLimit, not_found
from sandbox.aws.moto_bridge import is_write
from sandbox.aws.wire.check import check
from sandbox.aws.wire.decode import decode
from sandbox.aws.wire.encode import encode, encode_error
from sandbox.aws.wire.models import PROTOCOLS, Operation
from sandbox.aws.wire.paging import Pager, listing_of
from sandbox.aws.wire.sigv4 import signature_of
from sandbox.aws.world import World
from sandbox.holds import Holds
from sandbox.server import DropConnection, HttpError, Request, Response

_HANGS = ("hang", "hang-after")


class Door:
    def __init__(self, world: World, holds: Holds) -> None:
        self._world, self._holds = world, holds
        self.pager = Pager()
        self.calls: defaultdict[str, list[Json]] = defaultdict(list)
        self.faults: list[Fault] = []
        self.rate_limits: list[RateLimit] = []

    def __call__(self, request: Request) -> Response:
        try:
            signature = signature_of(request)
        except ValueError as error:
            raise HttpError(400, f"IncompleteSignature: {error}") from error
        service = signature.service
        if service not in PROTOCOLS:
            raise HttpError(400, f"UnsupportedInSandbox: the service {service}")
        try:
            identity = self._world.identities.authenticate(request, signature)
            operation, params = decode(service, request)
        except AwsError as error:
            return encode_error(service, error)
        held = not identity.is_admin and is_write(operation.name)
        if held and not self._holds.admits(service, operation.name, params):
            raise DropConnection
        with self._world.lock:
            call = Call(
                identity, self._world.region(identity.account, signature.region), service, operation.name, params
            )
            # Tests set the scene with boto3, and should not have to page through three subnets at a time.
            small_pages = not (identity.is_admin and "Botocore/" in request.headers.get("user-agent", ""))
            response, fault = self._answer(call, operation, small_pages)
        if fault and fault.mode in _HANGS:
            fault.removed.wait(fault.seconds)
        if fault and fault.mode in (*_HANGS, "lose-reply"):
            raise DropConnection
        return response

    def _answer(self, call: Call, operation: Operation, small_pages: bool) -> tuple[Response, Fault | None]:
        fault, failure = None, None
        try:
            if not call.identity.is_admin:
                for limit in self.rate_limits:
                    limit.admit(call)
                faults = (each for each in self.faults if each.mode != "empty-page" or listing_of(operation))
                fault = next((fault for fault in faults if fault.strikes(call)), None)
            response = encode(call.service, operation, self._result(call, operation, fault, small_pages))
        except AwsError as error:
            failure, response = error, encode_error(call.service, error)
        except Exception as error:
            crashes.record(call.action, error)
            failure = AwsError("SandboxBug", f"{call.action} failed inside the sandbox: {error!r}")
            response = encode_error(call.service, failure)
        if not call.identity.is_admin:
            self._log(call, failure, fault)
            if failure is None:
                for each in self.faults:
                    each.note_success(call)
        return response, fault

    def _result(self, call: Call, operation: Operation, fault: Fault | None, small_pages: bool) -> Json:
        mode = fault.mode if fault else None
        if fault and mode == "error":
            raise fault.error(call.service)
        if mode == "hang":
            raise AwsError("Hung", "The call was never answered.")
        check(call.service, operation, call.params)
        services.authorize(call)
        if mode == "not-found" and (error := not_found(call)):
            raise error
        listing = listing_of(operation)
        if listing is None:
            return {} if mode == "not-found" else services.handle(call)
        if mode == "not-found":
            return {listing.items: []}
        token = call.params.get(listing.token)
        result, start = self.pager.resume(call.service, call.action, token) if token else (services.handle(call), 0)
        size = 0 if mode == "empty-page" else self.pager.page_size(call.service, call.action, call.params, small_pages)
        return self.pager.page(call.action, listing, result, start, size)

    def _log(self, call: Call, failure: AwsError | None, fault: Fault | None) -> None:
        self.calls[call.identity.user].append(
            {
                "service": call.service,
                "action": call.action,
                "write": is_write(call.action),
                "error": failure.code if failure else None,
                "message": failure.message if failure else None,
                "fault": fault.mode if fault else None,
                "params": call.params,
                "account": call.region.account,
                "region": call.region.name,
                "principal": call.identity.user,
                "time": time.time(),
            }
        )
