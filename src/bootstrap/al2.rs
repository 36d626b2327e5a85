//! Amazon Linux 2: a call of bootstrap.sh (BOOT-1).

use ipnet::IpNet;

use super::known::Review;
use super::mime::{self, Part};
use super::variables::{self, DNS as DNS_VARIABLE, KUBELET as KUBELET_VARIABLE};
use super::{AL2_SCRIPT, Join, JoinMode, Node, refusal, script, sets_cluster, words};
use crate::api::{Bootstrap, FieldError, Os};

pub(super) const CLUSTER_OPTIONS: [&str; 5] =
    ["--apiserver-endpoint", "--b64-cluster-ca", "--ip-family", "--service-ipv4-cidr", "--service-ipv6-cidr"];
const OTHER_OPTIONS: [&str; 13] = [
    "--aws-api-retry-attempts",
    "--cluster-id",
    "--container-runtime",
    "--containerd-config-file",
    DNS_OPTION,
    "--docker-config-json",
    "--enable-docker-bridge",
    "--enable-local-outpost",
    "--local-disks",
    "--mount-bpf-fs",
    "--pause-container-account",
    "--pause-container-version",
    "--use-max-pods",
];
pub(super) const DNS_OPTION: &str = "--dns-cluster-ip";

pub(super) fn write(node: &Node) -> Result<Option<String>, FieldError> {
    let pre = node.bootstrap.pre_user_data.as_deref();
    let Some(join) = node.join else {
        return Ok(mime::write(pre.map(Part::script).as_slice()));
    };
    let text = format!(
        "#!/bin/bash\n{}{} || exit\n{}",
        pre.map(sourced).unwrap_or_default(),
        join_command(node, join)?,
        node.bootstrap.post_user_data.as_deref().map(sourced).unwrap_or_default()
    );
    // cloud-init takes any text that holds this header for a MIME message.
    let looks_like_mime = text.to_ascii_lowercase().contains("mime-version:");
    Ok(if looks_like_mime { mime::write(&[Part::script(&text)]) } else { Some(text) })
}

/// Runs a script in this shell, yet apart from it, so that a stray quote cannot swallow the join. The descriptor is
/// one that scripts are unlikely to use themselves.
fn sourced(script: &str) -> String {
    let end = mime::delimiter("DROVER_END", |candidate| script.contains(candidate));
    let newline = if script.ends_with('\n') { "" } else { "\n" };
    format!("source /dev/fd/117 117<<'{end}'\n{script}{newline}{end}\n")
}

fn join_command(node: &Node, join: &Join) -> Result<String, FieldError> {
    let extra = extra_arguments(node.bootstrap)?;
    let mut kubelet = node.registration.kubelet_flags();
    kubelet.extend(words::of_field(Os::Al2, "kubeletExtraArgs", node.bootstrap.kubelet_extra_args.as_deref())?);
    let kubelet = words::join(Os::Al2, &kubelet);
    let mentions = |text: &str| node.bootstrap.pre_user_data.as_deref().is_some_and(|script| script.contains(text));
    if let Some(script) = &node.bootstrap.pre_user_data {
        variables::check_registration(script, !node.registration.taints.is_empty())?;
    }
    let (cidr, dns) = (join.service_cidr.to_string(), join.dns_address().to_string());

    let mut command = vec![AL2_SCRIPT, join.name];
    command.extend(["--apiserver-endpoint", join.endpoint, "--b64-cluster-ca", join.certificate_authority]);
    command.extend(match join.service_cidr {
        IpNet::V4(_) => ["--ip-family", "ipv4", "--service-ipv4-cidr", &cidr],
        IpNet::V6(_) => ["--ip-family", "ipv6", "--service-ipv6-cidr", &cidr],
    });
    let has_dns_option = extra.iter().any(|word| word == DNS_OPTION);
    if !has_dns_option && !mentions(DNS_VARIABLE) {
        command.extend([DNS_OPTION, &dns]);
    }
    command.extend(extra.iter().map(String::as_str));
    let mut line = quoted(command)?;
    // An option would override what the script has put in the variable, so the option takes that in.
    if mentions(DNS_VARIABLE) && !has_dns_option {
        line += &format!(" {DNS_OPTION} \"${{{DNS_VARIABLE}:-{dns}}}\"");
    }
    if kubelet.is_some() || mentions(KUBELET_VARIABLE) {
        line += " --kubelet-extra-args ";
        if mentions(KUBELET_VARIABLE) {
            line += &format!("\"${{{KUBELET_VARIABLE}:-}} \"");
        }
        line += &quoted(kubelet.as_deref())?;
    }
    Ok(line)
}

fn quoted<'a>(words: impl IntoIterator<Item = &'a str>) -> Result<String, FieldError> {
    shlex::try_join(words).map_err(|_| refusal("extraArgs", "an argument holds a NUL character", "remove it"))
}

/// bootstrap.sh would silently skip `--option=value`, so that becomes two words.
fn extra_arguments(bootstrap: &Bootstrap) -> Result<Vec<String>, FieldError> {
    let mut arguments = Vec::new();
    let mut wants_value = false;
    for word in words::of_field(Os::Al2, "extraArgs", bootstrap.extra_args.as_deref())? {
        let is_option = word.starts_with('-');
        if !is_option && !wants_value {
            let problem = "a word is neither an option of bootstrap.sh nor an option's value";
            return Err(refusal("extraArgs", problem, "give options only: drover names the script and the cluster"));
        }
        let (name, value) = if is_option { words::option(&word) } else { (word.as_str(), None) };
        if CLUSTER_OPTIONS.contains(&name) {
            return Err(sets_cluster("extraArgs", name));
        }
        wants_value = is_option && value.is_none();
        arguments.extend([Some(name), value].into_iter().flatten().map(str::to_owned));
    }
    Ok(arguments)
}

/// Every option of bootstrap.sh takes a value. Without one it takes the next option, and the kubelet's arguments are lost.
pub(super) fn review_options(bootstrap: &Bootstrap, review: &mut Review) {
    let mut arguments = extra_arguments(bootstrap).unwrap_or_default().into_iter().peekable();
    while let Some(option) = arguments.next() {
        let value = arguments.next_if(|word| !word.starts_with("--"));
        if !OTHER_OPTIONS.contains(&option.as_str()) {
            review.unknown("extraArgs", &option, OTHER_OPTIONS.into_iter(), "bootstrap.sh");
        } else if option == "--container-runtime" && value.as_ref().is_some_and(|runtime| runtime != "containerd") {
            review.refuse("extraArgs", "bootstrap.sh exits on any runtime but containerd", format!("remove {option}"));
        } else if value.is_none() {
            let problem = format!("{option} has no value, so bootstrap.sh would drop the node's labels and taints");
            review.refuse("extraArgs", problem, "give it one, such as true");
        }
        if option == DNS_OPTION
            && bootstrap
                .pre_user_data
                .as_deref()
                .is_some_and(|script| script::bash::read(script).assigned.contains_key(DNS_VARIABLE))
        {
            review.refuse(
                "extraArgs",
                format!("{option} would override {DNS_VARIABLE} of preUserData"),
                "give it once",
            );
        }
    }
    if bootstrap.kubelet_extra_args.as_deref().is_some_and(|arguments| arguments.contains('\'')) {
        let problem = "bootstrap.sh wraps it in apostrophes, so one inside it makes systemd drop every label and taint";
        review.refuse("kubeletExtraArgs", problem, "remove the apostrophe");
    }
}

pub(super) fn check(bootstrap: &Bootstrap, join_mode: JoinMode) -> Vec<FieldError> {
    if join_mode == JoinMode::EksJoins {
        return Vec::new();
    }
    [("preUserData", &bootstrap.pre_user_data), ("postUserData", &bootstrap.post_user_data)]
        .into_iter()
        .filter(|(_, text)| text.as_deref().is_some_and(|text| !script::is_shell(text)))
        .map(|(field, _)| {
            let problem = "it shares one bash with bootstrap.sh, but its first line asks for something else";
            refusal(field, problem, "write it for bash, and start other interpreters from there")
        })
        .collect()
}
