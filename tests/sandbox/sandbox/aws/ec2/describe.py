"""The API for instances, volumes and network interfaces."""

import ipaddress
import re
import zlib

from sandbox.aws.asg import engine
from sandbox.aws.basics import AwsError, Json, tag_list
from sandbox.aws.call import Call, handles
from sandbox.aws.ec2.filters import by_ids, select
from sandbox.aws.ec2.model import Instance, Interface, Volume

_STATE_CODES = {"pending": 0, "running": 16, "shutting-down": 32, "terminated": 48}
_METADATA_DEFAULTS = {"HttpTokens": "optional", "HttpPutResponseHopLimit": 1, "HttpEndpoint": "enabled"}
_DOCUMENTATION_ADDRESSES = ipaddress.ip_network("203.0.113.0/24")


def _state(instance: Instance) -> Json:
    return {"Code": _STATE_CODES[instance.state], "Name": instance.state}


def _instances(call: Call) -> list[Instance]:
    ids = call.params.get("InstanceIds")
    if ids and "MaxResults" in call.params:
        raise AwsError("InvalidParameterCombination", "The parameter instancesSet cannot be used with maxResults")
    if malformed := [item for item in ids or [] if not re.fullmatch(r"i-([0-9a-f]{8}|[0-9a-f]{17})", item)]:
        raise AwsError("InvalidInstanceID.Malformed", f'Invalid id: "{malformed[0]}"')
    return by_ids(call.region.instances, ids, "InvalidInstanceID.NotFound", "instance ID")


def _profile(instance: Instance) -> Json:
    profile = instance.profile
    return {"Arn": profile.arn, "Id": profile.id} if profile and instance.state != "terminated" else {}


def _attachment(volume: Volume) -> Json:
    return {
        "VolumeId": volume.id,
        "InstanceId": volume.instance_id,
        "Device": volume.device,
        "State": "attached",
        "Status": "attached",
        "AttachTime": volume.created,
        "DeleteOnTermination": volume.settings["DeleteOnTermination"],
    }


def _describe_interface(interface: Interface) -> Json:
    attachment = {
        "InstanceId": interface.instance_id,
        "DeviceIndex": interface.index,
        "Status": "attached",
        "DeleteOnTermination": interface.deleted_with_instance,
    }
    return {
        "NetworkInterfaceId": interface.id,
        "SubnetId": interface.subnet["SubnetId"],
        "VpcId": interface.subnet["VpcId"],
        "AvailabilityZone": interface.subnet["AvailabilityZone"],
        "PrivateIpAddress": interface.address,
        "Groups": [{"GroupId": group} for group in interface.groups],
        "Status": "in-use" if interface.instance_id else "available",
        "Attachment": attachment if interface.instance_id else None,
        "TagSet": tag_list(interface.tags),
    }


def _describe(instance: Instance) -> Json:
    data = instance.version.data
    described = {
        "InstanceId": instance.id,
        "InstanceType": instance.type,
        "ImageId": instance.image.id,
        "Architecture": instance.image.architecture,
        "Platform": "windows" if instance.image.os == "Windows" else None,
        "State": _state(instance),
        "LaunchTime": instance.launched,
        "Placement": {"Tenancy": "default", **data.get("Placement", {}), "AvailabilityZone": instance.zone},
        "InstanceLifecycle": None if instance.market == "on-demand" else instance.market,
        "KeyName": data.get("KeyName"),
        "Monitoring": {"State": "enabled" if data.get("Monitoring", {}).get("Enabled") else "disabled"},
        "MetadataOptions": {"State": "applied", **_METADATA_DEFAULTS, **data.get("MetadataOptions", {})},
        "EbsOptimized": data.get("EbsOptimized", False),
        "CpuOptions": data.get("CpuOptions"),
        "RootDeviceType": "ebs",
        "RootDeviceName": next(iter(instance.image.disks)),
        "PrivateDnsName": "",
        "Tags": tag_list(instance.tags),
    }
    if instance.state == "terminated":
        return described
    public_ip = _DOCUMENTATION_ADDRESSES[zlib.crc32(instance.id.encode()) % 256]
    return described | {
        "PrivateDnsName": instance.dns_name,
        "PrivateIpAddress": instance.address,
        "PublicIpAddress": public_ip if instance.has_public_ip else None,
        "SubnetId": instance.subnet["SubnetId"],
        "VpcId": instance.subnet["VpcId"],
        "IamInstanceProfile": _profile(instance) or None,
        "SecurityGroups": [{"GroupId": group} for group in instance.security_groups],
        "BlockDeviceMappings": [{"DeviceName": v.device, "Ebs": _attachment(v)} for v in instance.volumes],
        "NetworkInterfaces": [_describe_interface(interface) for interface in instance.interfaces],
    }


@handles("ec2", "DescribeInstances")
def describe_instances(call: Call) -> Json:
    instances = select(
        _instances(call),
        call.params,
        {
            "instance-id": lambda instance: instance.id,
            "instance-state-name": lambda instance: instance.state,
            "instance-state-code": lambda instance: _STATE_CODES[instance.state],
            "instance-type": lambda instance: instance.type,
            "instance-lifecycle": lambda instance: instance.market,
            "image-id": lambda instance: instance.image.id,
            "availability-zone": lambda instance: instance.zone,
            "subnet-id": lambda instance: instance.subnet["SubnetId"],
            "vpc-id": lambda instance: instance.subnet["VpcId"],
            "private-dns-name": lambda instance: instance.dns_name,
            "private-ip-address": lambda instance: instance.address,
            "instance.group-id": lambda instance: instance.security_groups,
            "iam-instance-profile.arn": lambda instance: _profile(instance).get("Arn"),
            "iam-instance-profile.id": lambda instance: _profile(instance).get("Id"),
            "iam-instance-profile.name": lambda instance: _profile(instance).get("Arn", "").rpartition("/")[2],
        },
        lambda instance: instance.tags,
    )
    return {
        "Reservations": [
            {"ReservationId": f"r{instance.id[1:]}", "OwnerId": call.region.account, "Instances": [_describe(instance)]}
            for instance in instances
        ]
    }


@handles("ec2", "DescribeInstanceAttribute")
def describe_instance_attribute(call: Call) -> Json:
    (instance,) = by_ids(
        call.region.instances, [call.params["InstanceId"]], "InvalidInstanceID.NotFound", "instance ID"
    )
    attributes = {
        "userData": instance.version.data.get("UserData"),
        "instanceType": instance.type,
        "disableApiTermination": instance.version.data.get("DisableApiTermination", False),
    }
    name = call.params["Attribute"]
    return {"InstanceId": instance.id, name[0].upper() + name[1:]: {"Value": attributes.get(name)}}


@handles("ec2", "TerminateInstances")
def terminate_instances(call: Call) -> Json:
    if not call.params["InstanceIds"]:
        raise AwsError("InvalidParameterCombination", "No instances specified")
    instances, changes = _instances(call), []
    if any(instance.version.data.get("DisableApiTermination") for instance in instances):
        raise AwsError("OperationNotPermitted", "The instance may not be terminated: 'disableApiTermination' is set.")
    for instance in instances:
        before = _state(instance)
        engine.lose(call.region, instance, call.identity.user)
        changes.append({"InstanceId": instance.id, "PreviousState": before, "CurrentState": _state(instance)})
    return {"TerminatingInstances": changes}


@handles("ec2", "DescribeVolumes")
def describe_volumes(call: Call) -> Json:
    volumes = select(
        by_ids(call.region.volumes, call.params.get("VolumeIds"), "InvalidVolume.NotFound", "volume"),
        call.params,
        {
            "volume-id": lambda volume: volume.id,
            "attachment.instance-id": lambda volume: volume.instance_id,
            "attachment.device": lambda volume: volume.device,
            "attachment.delete-on-termination": lambda volume: volume.settings["DeleteOnTermination"],
            "status": lambda volume: "in-use" if volume.instance_id else "available",
        },
        lambda volume: volume.tags,
    )
    return {
        "Volumes": [
            {
                **volume.settings,
                "VolumeId": volume.id,
                "Size": volume.settings.get("VolumeSize"),
                "AvailabilityZone": volume.zone,
                "CreateTime": volume.created,
                "State": "in-use" if volume.instance_id else "available",
                "Attachments": [_attachment(volume)] if volume.instance_id else [],
                "Tags": tag_list(volume.tags) or None,
            }
            for volume in volumes
        ]
    }


@handles("ec2", "DescribeNetworkInterfaces")
def describe_network_interfaces(call: Call) -> Json:
    ids = call.params.get("NetworkInterfaceIds")
    interfaces = select(
        by_ids(call.region.interfaces, ids, "InvalidNetworkInterfaceID.NotFound", "networkInterface ID"),
        call.params,
        {
            "network-interface-id": lambda interface: interface.id,
            "attachment.instance-id": lambda interface: interface.instance_id,
            "subnet-id": lambda interface: interface.subnet["SubnetId"],
            "vpc-id": lambda interface: interface.subnet["VpcId"],
            "group-id": lambda interface: interface.groups,
        },
        lambda interface: interface.tags,
    )
    return {"NetworkInterfaces": [_describe_interface(interface) for interface in interfaces]}


@handles("ec2", "ModifyInstanceMetadataDefaults")
def modify_instance_metadata_defaults(call: Call) -> Json:
    merged = call.region.metadata_defaults | call.params
    call.region.metadata_defaults = {name: value for name, value in merged.items() if value != "no-preference"}
    return {"Return": True}
