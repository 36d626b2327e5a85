//! Takes labels and taints out of raw settings, so that they reach live nodes in place like declared ones.

use super::{Registration, al2023, bottlerocket, invalid_label_or_taint, refusal, words};
use crate::api::{Bootstrap, FieldError, Labels, Os, Taint};

#[derive(Clone, Debug, PartialEq)]
pub struct Extracted {
    /// What is left. It is hashed to decide whether nodes roll, so its form must never change: arguments have one
    /// space between them, keys are sorted, and an empty field is `None`.
    pub bootstrap: Bootstrap,
    pub labels: Labels,
    /// Sorted by key and effect.
    pub taints: Vec<Taint>,
}

pub fn extract_labels_and_taints(os: Os, given: &Bootstrap) -> Result<Extracted, Vec<FieldError>> {
    let mut found = Registration::default();
    let text = |field: &Option<String>| field.clone().filter(|text| !text.trim().is_empty());
    let arguments = extract_arguments(os, given, &mut found);
    let node_config =
        given.node_config.clone().map_or(Ok(None), |config| al2023::extract_labels_and_taints(config, &mut found));
    let settings = given
        .bottlerocket
        .as_deref()
        .map_or(Ok(None), |toml| bottlerocket::extract_labels_and_taints(toml, &mut found));
    match (arguments, node_config, settings) {
        (Ok((extra_args, kubelet_extra_args)), Ok(node_config), Ok(bottlerocket)) => Ok(Extracted {
            bootstrap: Bootstrap {
                pre_user_data: text(&given.pre_user_data),
                post_user_data: text(&given.post_user_data),
                extra_args,
                kubelet_extra_args,
                node_config,
                bottlerocket,
                user_data: text(&given.user_data),
            },
            labels: found.labels,
            taints: found.taints,
        }),
        (arguments, node_config, settings) => {
            Err([arguments.err(), node_config.err(), settings.err()].into_iter().flatten().collect())
        }
    }
}

/// Returns `extraArgs` and `kubeletExtraArgs`. Kubelet arguments nested in the first move to the second, since the
/// bootstrap scripts keep only one list of them.
fn extract_arguments(
    os: Os,
    given: &Bootstrap,
    found: &mut Registration,
) -> Result<(Option<String>, Option<String>), FieldError> {
    let mut kubelet = Vec::new();
    let mut take = |field: &str, text: Option<&str>| {
        let rest = found.take_flags(words::of_field(os, field, text)?);
        kubelet.extend(rest.map_err(|problem| invalid_label_or_taint(field, problem))?);
        Ok::<_, FieldError>(())
    };
    let mut extra = Vec::new();
    let mut arguments = words::of_field(os, "extraArgs", given.extra_args.as_deref())?.into_iter();
    while let Some(word) = arguments.next() {
        let (name, attached) = word.split_once(['=', ':']).map_or((word.as_str(), None), |(a, b)| (a, Some(b)));
        if name == "--kubelet-extra-args" || name.eq_ignore_ascii_case("-KubeletExtraArgs") {
            let nested = attached.map(str::to_owned).or_else(|| arguments.next());
            let nested = nested.ok_or_else(|| refusal("extraArgs", format!("{name} has no value"), "remove it"))?;
            take("extraArgs", Some(&nested))?;
        } else {
            extra.push(word);
        }
    }
    take("kubeletExtraArgs", given.kubelet_extra_args.as_deref())?;
    Ok((words::join(os, &extra), words::join(os, &kubelet)))
}
