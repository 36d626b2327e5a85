//! Windows: one PowerShell block (BOOT-13, LT-11).

use super::fields::given_fields;
use super::{Join, Node, WINDOWS_SCRIPT, refusal, sets_cluster, words};
use crate::api::{Bootstrap, FieldError, Os};

const CLUSTER_PARAMETERS: [&str; 4] = ["-EKSClusterName", "-APIServerEndpoint", "-Base64ClusterCA", "-ServiceCIDR"];

pub(super) fn write(node: &Node) -> Result<Option<String>, FieldError> {
    let command = node.join.map(|join| join_command(node, join)).transpose()?;
    let steps = [&node.bootstrap.pre_user_data, &command, &node.bootstrap.post_user_data];
    let steps: Vec<_> = steps.into_iter().flatten().map(String::as_str).collect();
    // The blank line ends a statement that a trailing backtick left open.
    Ok((!steps.is_empty()).then(|| format!("<powershell>\n{}\n</powershell>\n", steps.join("\n\n"))))
}

fn join_command(node: &Node, join: &Join) -> Result<String, FieldError> {
    let mut extra = Vec::new();
    for word in words::of_field(Os::Windows, "extraArgs", node.bootstrap.extra_args.as_deref())? {
        match word.split_once(':').filter(|(name, _)| is_parameter(name)) {
            Some((name, value)) => extra.push(format!("{name}:{}", literal(value))),
            None if is_parameter(&word) => extra.push(word),
            None => extra.push(literal(&word)),
        }
    }
    // PowerShell matches a parameter by any prefix, in any case.
    let given = |parameter: &str| {
        let names = extra.iter().filter_map(|word| word.split(':').next()).filter(|name| is_parameter(name));
        names.into_iter().any(|name| parameter.to_ascii_lowercase().starts_with(&name.to_ascii_lowercase()))
    };
    if let Some(parameter) = CLUSTER_PARAMETERS.into_iter().find(|parameter| given(parameter)) {
        return Err(sets_cluster("extraArgs", parameter));
    }

    let names_dns = |word: &String| word.len() > 1 && "-dnsclusterip".starts_with(&word.to_ascii_lowercase());
    if extra.iter().position(names_dns).is_some_and(|at| extra.get(at + 1).is_none_or(|next| is_parameter(next))) {
        return Err(refusal("extraArgs", "-DNSClusterIP has no value", "give it an address, or remove it"));
    }

    let mut kubelet = node.registration.kubelet_flags();
    kubelet.extend(words::of_field(Os::Windows, "kubeletExtraArgs", node.bootstrap.kubelet_extra_args.as_deref())?);
    let cidr = join.service_cidr.to_string();
    let values = [join.name, join.endpoint, join.certificate_authority, &cidr];
    let argument = |name: &str, value: &str| format!("{name} {}", quote(value));

    let mut command = vec![format!("& \"$env:ProgramFiles\\Amazon\\EKS\\{WINDOWS_SCRIPT}\"")];
    command.extend(CLUSTER_PARAMETERS.into_iter().zip(values).map(|(name, value)| argument(name, value)));
    if !given("-DNSClusterIP") {
        command.push(argument("-DNSClusterIP", &join.dns_address().to_string()));
    }
    command.extend(words::join(Os::Windows, &kubelet).map(|arguments| argument("-KubeletExtraArgs", &arguments)));
    command.extend(extra);
    command.push("3>&1 4>&1 5>&1 6>&1".to_owned());
    Ok(command.join(" "))
}

fn is_parameter(word: &str) -> bool {
    word.strip_prefix('-').is_some_and(|name| {
        name.starts_with(|c: char| c.is_ascii_alphabetic()) && name.chars().all(|c| c.is_ascii_alphanumeric())
    })
}

/// Quotes a user's value, unless it is a boolean: a quoted `$false` would be true.
fn literal(value: &str) -> String {
    let is_boolean = ["$true", "$false"].iter().any(|constant| value.eq_ignore_ascii_case(constant));
    if is_boolean { value.to_owned() } else { quote(value) }
}

/// Puts text in single quotes. PowerShell also ends a single-quoted string at a typographic quote.
fn quote(text: &str) -> String {
    let doubled = text.chars().flat_map(|c| std::iter::repeat_n(c, 1 + usize::from("'‘’‚‛".contains(c))));
    format!("'{}'", doubled.collect::<String>())
}

pub(super) fn check(bootstrap: &Bootstrap) -> Vec<FieldError> {
    let has_tag = |text: &str| {
        let squeezed: String = text.to_ascii_lowercase().split_whitespace().collect();
        squeezed.contains("</powershell") || squeezed.contains("<powershell>")
    };
    given_fields(bootstrap)
        .into_iter()
        .filter(|(_, text)| has_tag(text))
        .map(|(field, _)| {
            let problem = "it holds a <powershell> tag, which would end the block that drover writes around it";
            refusal(field, problem, "leave the tags out, or give the whole text as userData")
        })
        .collect()
}
