//! Asking an API server what somebody may do. A review is answered, and never stored.

use futures::{StreamExt, TryStreamExt};
use kube::api::PostParams;
use kube::core::Request;
use serde_json::{Value, json};

use crate::doctor::rbac::Permission;

const AT_ONCE: usize = 8;

pub enum Who<'a> {
    Caller,
    Group(&'a str),
    ServiceAccount { namespace: &'a str, name: &'a str },
}

impl Who<'_> {
    pub fn name(&self) -> String {
        match self {
            Self::Caller => "the identity in use".to_owned(),
            Self::Group(name) => format!("the group {name}"),
            Self::ServiceAccount { namespace, name } => format!("the ServiceAccount {namespace}/{name}"),
        }
    }

    fn review(&self, permission: &Permission) -> anyhow::Result<http::Request<Vec<u8>>> {
        let (kind, mut spec) = match self {
            Self::Caller => ("SelfSubjectAccessReview", json!({})),
            Self::Group(name) => ("SubjectAccessReview", json!({"groups": [name, "system:authenticated"]})),
            Self::ServiceAccount { namespace, name } => {
                let peers = format!("system:serviceaccounts:{namespace}");
                let groups = ["system:authenticated", "system:serviceaccounts", &peers];
                (
                    "SubjectAccessReview",
                    json!({"user": format!("system:serviceaccount:{namespace}:{name}"), "groups": groups}),
                )
            }
        };
        spec["resourceAttributes"] = json!(permission.attributes());
        let review = json!({"apiVersion": "authorization.k8s.io/v1", "kind": kind, "spec": spec});
        let path = format!("/apis/authorization.k8s.io/v1/{}s", kind.to_lowercase());
        Ok(Request::new(path).create(&PostParams::default(), serde_json::to_vec(&review)?)?)
    }

    /// Those of `needed` that the server behind `send` denies.
    pub async fn denied(
        &self,
        needed: Vec<Permission>,
        send: impl AsyncFn(http::Request<Vec<u8>>) -> anyhow::Result<Value>,
    ) -> anyhow::Result<Vec<Permission>> {
        let answers = futures::stream::iter(needed).map(async |permission| {
            let reply = send(self.review(&permission)?).await?;
            anyhow::Ok((reply["status"]["allowed"] != true).then_some(permission))
        });
        Ok(answers.buffered(AT_ONCE).try_collect::<Vec<_>>().await?.into_iter().flatten().collect())
    }
}
