//! Refuses, offline and by name, what an OS or a join mode cannot do.

use std::net::Ipv4Addr;

use ipnet::Ipv4Net;

use super::fields::given_fields;
use super::{Join, JoinMode, al2, inspect, known, recover, refusal, render, script, variables, windows};
use crate::api::{Bootstrap, FieldError, Kind, NodeSpec, Os, TemplateSource};

/// Whether a field of `bootstrap`, by its manifest name, has an effect on this OS in this join mode.
///
/// Labels and taints inside a field always do, so [`super::extract_labels_and_taints`] comes first.
pub fn supports(field_name: &str, os: Os, join_mode: JoinMode) -> bool {
    incompatibility(field_name, os, join_mode).is_none()
}

/// Says why a field cannot work on this OS in this join mode, and how to fix that.
fn incompatibility(field: &str, os: Os, join_mode: JoinMode) -> Option<(&'static str, &'static str)> {
    let eks_joins = join_mode == JoinMode::EksJoins;
    let own_join = "set amiID or use a SelfManagedNodeGroup, so that drover writes the join";
    Some(match (field, os) {
        ("nodeConfig", Os::Al2023) | ("bottlerocket", Os::Bottlerocket) => return None,
        ("nodeConfig", _) => ("only AL2023 reads a NodeConfig", "remove it, or choose an AL2023 amiType"),
        ("bottlerocket", _) => ("only Bottlerocket reads TOML", "remove it, or choose a BOTTLEROCKET amiType"),
        ("preUserData" | "postUserData", Os::Bottlerocket) => {
            ("it has no shell to run a script", "set up a bootstrap container in bootstrap.bottlerocket")
        }
        ("extraArgs" | "kubeletExtraArgs", Os::Bottlerocket) => {
            ("it takes settings and no arguments", "use [settings.kubernetes] in bootstrap.bottlerocket")
        }
        ("postUserData", Os::Al2023) => (
            "every script runs before the kubelet starts",
            "use preUserData, and from there install a systemd unit with After=kubelet.service",
        ),
        ("extraArgs", Os::Al2023) => ("it has no bootstrap.sh to take arguments", "use nodeConfig or kubeletExtraArgs"),
        ("postUserData", _) if eks_joins => ("EKS puts its join last, so nothing can follow it", own_join),
        ("extraArgs" | "kubeletExtraArgs", Os::Al2 | Os::Windows) if eks_joins => {
            ("EKS calls the bootstrap script itself, and passes on only labels and taints", own_join)
        }
        _ => return None,
    })
}

/// Checks a group's `bootstrap`, once it has been through [`super::extract_labels_and_taints`].
pub fn check(kind: Kind, node_spec: &NodeSpec) -> Vec<FieldError> {
    if node_spec.template != TemplateSource::Generated {
        return Vec::new();
    }
    let join_mode = JoinMode::of(kind, node_spec.ami_id.is_some());
    let mut errors = match &node_spec.bootstrap.user_data {
        Some(whole) => check_whole(whole, node_spec, join_mode),
        None => check_fields(&node_spec.bootstrap, node_spec.ami_type.os(), join_mode),
    };
    if errors.is_empty() {
        // Offline there is no cluster, so the size is taken with values as long as a real one's.
        let (name, endpoint, certificate) = ("n".repeat(40), "e".repeat(80), "c".repeat(1_500));
        let service_cidr = Ipv4Net::from(Ipv4Addr::new(172, 20, 0, 0)).into();
        let join = Join { name: &name, endpoint: &endpoint, certificate_authority: &certificate, service_cidr };
        errors.extend(render(node_spec, join_mode, &join).err());
    }
    errors
}

/// What may be meant in a `bootstrap` that passed [`check`], and may as well be a mistake.
pub fn warnings(kind: Kind, node_spec: &NodeSpec) -> Vec<FieldError> {
    let (bootstrap, os) = (&node_spec.bootstrap, node_spec.ami_type.os());
    if let Some(whole) = &bootstrap.user_data {
        // The text is the user's own, and an image of their own may read it another way.
        let os = inspect(whole).os.unwrap_or(os);
        let review = known::review(&recover(whole, os, None).bootstrap, os);
        let in_whole = |found: FieldError| {
            let place = found.field.trim_start_matches("spec.bootstrap.");
            refusal("userData", format!("read as {place}: {}", found.problem), found.fix)
        };
        return review.errors.into_iter().chain(review.warnings).map(in_whole).collect();
    }
    let mut warnings = known::review(bootstrap, os).warnings;
    if os == Os::Al2023 || (os == Os::Al2 && JoinMode::of(kind, node_spec.ami_id.is_some()) == JoinMode::EksJoins) {
        let unused = variables::unused(bootstrap.pre_user_data.as_deref().unwrap_or_default());
        warnings.extend(unused.into_iter().map(|name| variables::never_seen("preUserData", name)));
    }
    warnings
}

fn check_fields(bootstrap: &Bootstrap, os: Os, join_mode: JoinMode) -> Vec<FieldError> {
    let mut errors = Vec::new();
    for (field, text) in given_fields(bootstrap) {
        if let Some((problem, fix)) = incompatibility(field, os, join_mode) {
            errors.push(refusal(field, format!("it cannot work on {os}: {problem}"), fix));
        } else if text.contains('\0') {
            errors.push(refusal(field, "it holds a NUL character", "remove it"));
        } else if matches!(field, "preUserData" | "postUserData") {
            errors.extend(check_script(field, &text, os, join_mode).err());
        }
    }
    if errors.is_empty() {
        errors.extend(known::review(bootstrap, os).errors);
    }
    match os {
        Os::Al2 => errors.extend(al2::check(bootstrap, join_mode)),
        Os::Windows => errors.extend(windows::check(bootstrap)),
        Os::Al2023 | Os::Bottlerocket => {}
    }
    errors
}

fn check_script(field: &str, text: &str, os: Os, join_mode: JoinMode) -> Result<(), FieldError> {
    let reading = if os == Os::Windows { script::powershell::read(text) } else { script::bash::read(text) };
    if reading.certain_joins + reading.possible_joins > 0 {
        let fix = "remove the call of the bootstrap script; to replace the join, set amiID and give userData";
        return Err(refusal(field, "it joins the cluster itself, so the node would join twice", fix));
    }
    let shares_the_joins_shell = os == Os::Windows || (os == Os::Al2 && join_mode == JoinMode::DroverJoins);
    if reading.exits && shares_the_joins_shell && field == "preUserData" {
        return Err(refusal(field, "its `exit` ends the shell before the node joins", "remove the `exit`"));
    }
    if !shares_the_joins_shell {
        variables::check_apart(field, text)?;
    }
    if os != Os::Windows && text.starts_with("#!") && text.split('\n').next().is_some_and(|line| line.ends_with('\r')) {
        return Err(refusal(field, "its #! line ends in a carriage return", "save the script with Unix line ends"));
    }
    let first_line = text.trim_start().lines().next().unwrap_or_default().to_ascii_lowercase();
    if first_line.starts_with("mime-version:") || first_line.starts_with("content-type: multipart/") {
        return Err(refusal(field, "it is a MIME document, not a script", "give only the script, or use userData"));
    }
    Ok(())
}

fn check_whole(text: &str, node_spec: &NodeSpec, join_mode: JoinMode) -> Vec<FieldError> {
    let mut errors: Vec<_> = given_fields(&node_spec.bootstrap)
        .into_iter()
        .filter(|(field, _)| *field != "userData")
        .map(|(field, _)| refusal(field, "userData replaces it", "move it into userData, or remove userData"))
        .collect();
    let os = (node_spec.ami_type_given || node_spec.ami_id.is_none()).then(|| node_spec.ami_type.os());
    if let Some(fault) = inspect::fault(Some(text), os, join_mode) {
        errors.push(refusal("userData", fault.problem, fault.fix));
    }
    if join_mode == JoinMode::DroverJoins {
        let registered = inspect(text).taints;
        for taint in node_spec.registered_taints().iter().filter(|taint| !registered.contains(taint)) {
            let field = if node_spec.taints.contains(taint) { "taints" } else { "startupTaints" };
            errors.push(refusal(
                "userData",
                format!("it does not register {taint} from spec.{field}, so pods could land before the taint does"),
                format!("give the kubelet --register-with-taints={taint} (Bottlerocket: node-taints) in userData"),
            ));
        }
    }
    errors
}
