"""As much of the AWS CLI as the guides use: `SERVICE OPERATION --name value...`."""

import sys
from pathlib import Path

import boto3
from botocore import xform_name


def main(service: str, operation: str, *words: str) -> None:
    client = boto3.client(service)  # type: ignore[call-overload]
    method = operation.replace("-", "_")
    members = client.meta.service_model.operation_model(client.meta.method_to_api_mapping[method]).input_shape.members
    by_flag = {f"--{xform_name(name, '-')}": name for name in members}
    request: dict[str, object] = {}
    for flag, word in zip(words[::2], words[1::2], strict=True):
        name = by_flag[flag]
        value = Path(word.removeprefix("file://")).read_text() if word.startswith("file://") else word
        request[name] = [value] if members[name].type_name == "list" else value
    getattr(client, method)(**request)


if __name__ == "__main__":
    main(*sys.argv[1:])
