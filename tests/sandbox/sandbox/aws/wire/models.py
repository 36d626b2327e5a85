"""botocore's service models."""

import functools
from typing import Any

import botocore.loaders
import botocore.session

from sandbox.aws.basics import AwsError

Shape = Any
Operation = Any

PROTOCOLS = {"eks": "rest-json", "ssm": "json", "ec2": "ec2", "autoscaling": "query", "iam": "query", "sts": "query"}

_STATUSES = {
    "AuthFailure": 401,
    "AccessDenied": 403,
    "UnauthorizedOperation": 403,
    "ExpiredToken": 403,
    "InvalidClientTokenId": 403,
    "SignatureDoesNotMatch": 403,
    "TooManyRequestsException": 429,
    "InternalError": 500,
    "InternalFailure": 500,
    "InternalServerError": 500,
    "RequestLimitExceeded": 503,
    "ServiceUnavailable": 503,
    "Unavailable": 503,
}
_EKS_FORBIDDEN = {
    "AccessDeniedException",
    "ExpiredTokenException",
    "InvalidSignatureException",
    "UnrecognizedClientException",
}


def _read_each_file_once() -> None:
    """moto opens a dozen sessions, and each would parse EC2's model of several megabytes again."""
    read = functools.cache(botocore.loaders.JSONFileLoader().load_file)

    class RememberingLoader(botocore.loaders.JSONFileLoader):
        def load_file(self, file_path: str) -> Any:
            return read(file_path)

    botocore.loaders.Loader.FILE_LOADER_CLASS = RememberingLoader


_read_each_file_once()


@functools.cache
def model_of(service: str) -> Any:
    return botocore.session.get_session().get_service_model(service)


@functools.cache
def operation_of(service: str, action: str) -> Operation:
    if action not in model_of(service).operation_names:
        raise AwsError("InvalidAction", f"The action {action} is not valid for this web service.")
    return model_of(service).operation_model(action)


@functools.cache
def status_of(service: str, code: str) -> int:
    for shape in model_of(service).error_shapes:
        if shape.error_code == code and (status := shape.metadata.get("error", {}).get("httpStatusCode")):
            return int(status)
    return 403 if service == "eks" and code in _EKS_FORBIDDEN else _STATUSES.get(code, 400)
