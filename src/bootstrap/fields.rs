//! The fields of `bootstrap`, for checks that treat them all alike.

use std::borrow::Cow;

use crate::api::Bootstrap;

/// Each field that is set, by its manifest name, as text.
pub(super) fn given_fields(bootstrap: &Bootstrap) -> Vec<(&'static str, Cow<'_, str>)> {
    let texts = [
        ("preUserData", &bootstrap.pre_user_data),
        ("postUserData", &bootstrap.post_user_data),
        ("extraArgs", &bootstrap.extra_args),
        ("kubeletExtraArgs", &bootstrap.kubelet_extra_args),
        ("bottlerocket", &bootstrap.bottlerocket),
        ("userData", &bootstrap.user_data),
    ];
    let texts = texts.into_iter().filter_map(|(field, text)| Some((field, Cow::from(text.as_deref()?))));
    texts.chain(bootstrap.node_config.iter().map(|config| ("nodeConfig", config.to_string().into()))).collect()
}
