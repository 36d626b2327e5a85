//! Why Auto Scaling launches no instance, from what it says (ASG-22).

use super::{Check, Finding};
use crate::model::TemplateData;

const KEY: &[&str] = &["invalidkmskey", "kms key", "client error on launch"];
const SHORTAGES: &[(&[&str], &str)] = &[
    (
        &["vcpu limit", "vcpulimitexceeded", "max spot instance count", "maxspotinstancecountexceeded"],
        "raise the account's EC2 quota for these instances in Service Quotas",
    ),
    (&["free addresses", "insufficientfreeaddresses"], "add subnets that have room to spec.subnetIDs"),
    (
        &["do not have sufficient", "no spot capacity", "insufficient capacity", "unfulfillablecapacity"],
        "add more types to spec.instanceTypes, or more zones, or wait for EC2",
    ),
    (&["not supported in your requested availability zone"], "choose other spec.instanceTypes or spec.zones"),
];

/// Finds the cause and its fix in Auto Scaling's message about a failed launch, if the cause is a known one.
pub fn explain(said: &str, template: Option<&TemplateData>) -> Option<Finding> {
    let lower = said.to_lowercase();
    let says = |phrases: &[&str]| phrases.iter().any(|phrase| lower.contains(phrase));
    if let Some((_, fix)) = SHORTAGES.iter().find(|(phrases, _)| says(phrases)) {
        return Some(Check::Capacity.failed(format!("there is no room for the instances: {said}")).fix(*fix));
    }
    says(KEY).then(|| {
        let mut disks = template.into_iter().flat_map(|data| &data.ec2.block_device_mappings);
        let key = disks.find_map(|disk| disk.ebs.as_ref()?.kms_key_id.as_deref());
        let key = key.unwrap_or("of the AMI, or the account's default for EBS,");
        Check::KmsKey
            .failed(format!("the KMS key {key} is likely unusable: {said}"))
            .fix("enable the key, and let the role AWSServiceRoleForAutoScaling use it and create grants for it")
    })
}
