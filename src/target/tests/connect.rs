use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use futures::FutureExt;
use serde_json::json;
use tokio::time::Instant;

use super::CONFIG_MAPS;
use super::server::{AUTHORITY, Server, demo};
use crate::target::api::Api;
use crate::target::token::{KEPT_FOR, Tokens};
use crate::target::{TargetClient, TargetErrorKind, node as nodes};

fn numbered_tokens() -> Tokens {
    let count = AtomicU32::new(1);
    Tokens::new(Arc::new(move || std::future::ready(Ok(format!("t{}", count.fetch_add(1, Ordering::Relaxed)))).boxed()))
}

#[tokio::test]
async fn a_token_is_reused_for_a_minute_and_then_signed_again() {
    let (tokens, start) = (numbered_tokens(), Instant::now());
    for (age, expected) in [(Duration::ZERO, "Bearer t1"), (KEPT_FOR / 2, "Bearer t1"), (KEPT_FOR, "Bearer t2")] {
        let header = tokens.header(start + age).await.unwrap();
        assert_eq!(header, expected);
        assert!(header.is_sensitive());
    }
}

#[tokio::test]
async fn requests_carry_the_token_and_none_is_sent_without_one() {
    let server = Server::start([]).await;
    let api = |tokens| Api::new(kube::Config::new(server.url.parse().unwrap()), Some(tokens)).unwrap();
    api(numbered_tokens()).list::<()>(&nodes::query(None)).await.unwrap();

    let failing = Tokens::new(Arc::new(|| async { Err("no credentials".to_owned()) }.boxed()));
    let error = api(failing).list::<()>(&nodes::query(None)).await.unwrap_err();
    assert_eq!(error.message, "cannot list nodes in the target cluster: no token was signed: no credentials");
    assert_eq!(server.cluster().calls.iter().map(|call| &call.token).collect::<Vec<_>>(), ["Bearer t1"]);
}

#[tokio::test]
async fn a_kubeconfig_may_name_no_program_and_no_file() {
    let server = Server::start([]).await;
    for (section, field, value) in [
        ("/users/0/user", "exec", json!({"command": "no-such-plugin"})),
        ("/users/0/user", "auth-provider", json!({"name": "oidc", "config": {}})),
        ("/users/0/user", "tokenFile", json!("no-such-file")),
        ("/users/0/user", "client-certificate", json!("no-such-file")),
        ("/users/0/user", "client-key", json!("no-such-file")),
        ("/clusters/0/cluster", "certificate-authority", json!("no-such-file")),
    ] {
        let mut kubeconfig = server.kubeconfig();
        kubeconfig.pointer_mut(section).unwrap()[field] = value;
        let error = TargetClient::from_kubeconfig(kubeconfig.to_string().as_bytes(), &demo()).await.err().unwrap();
        assert_eq!(error.kind, TargetErrorKind::InvalidConfig);
        assert!(error.message.contains(&format!("has `{field}`")), "{error}");
    }
    assert!(server.cluster().calls.is_empty());
}

#[tokio::test]
async fn a_broken_kubeconfig_is_refused_without_quoting_it() {
    for text in [&b"users: [{user: {token: hunter2"[..], b"users: hunter2", b"hunter2", b"\xff", b""] {
        let error = TargetClient::from_kubeconfig(text, &demo()).await.err().unwrap();
        assert_eq!(error.kind, TargetErrorKind::InvalidConfig);
        assert!(!error.message.contains("hunter2"), "{error}");
    }
}

#[tokio::test]
async fn a_kubeconfig_with_another_authority_must_lead_to_the_same_cluster() {
    let other = AUTHORITY.replace("QUJD", "WFla");
    for (published, accepted) in [(AUTHORITY.to_owned(), true), (other.clone() + AUTHORITY, true), (other, false)] {
        let map = json!({"metadata": {"name": "kube-root-ca.crt"}, "data": {"ca.crt": published}});
        let server = Server::start([(CONFIG_MAPS, vec![map])]).await;
        let client = TargetClient::from_kubeconfig(server.kubeconfig().to_string().as_bytes(), &demo()).await;
        assert_eq!(client.err().map(|error| error.message.contains("another cluster")), (!accepted).then_some(true));
    }
}
