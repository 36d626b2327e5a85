//! How a call travels: settings, credentials, pacing and paging.

mod config;
mod limiter;
mod meter;
mod session;

use std::error::Error;
use std::sync::Arc;
use std::vec::IntoIter;

use aws_smithy_runtime_api::client::orchestrator::HttpResponse;
use aws_smithy_runtime_api::client::result::SdkError;
use aws_smithy_types::error::metadata::ProvideErrorMetadata;
use futures::future::BoxFuture;
use futures::stream::{self, Buffered, Iter, StreamExt, TryCollect, TryStreamExt};

pub use self::config::load_config;
pub use self::limiter::{Limiter, low_priority};
pub use self::meter::Meter;
pub use self::session::Session;
use super::{AwsError, ErrorKind, Result};

/// How many reads one job has in flight.
const CONCURRENCY: usize = 6;

pub struct Service<C> {
    pub client: C,
    name: &'static str,
    limiter: Arc<Limiter>,
    session: Arc<Session>,
}

impl<C> Service<C> {
    pub fn new(client: C, name: &'static str, limiter: Arc<Limiter>, session: Arc<Session>) -> Self {
        Self { client, name, limiter, session }
    }

    /// Sends one request for `call!`. The SDK's futures are boxed here, as they are too large to nest.
    pub fn call<'a, T, E>(
        &'a self,
        method: &'static str,
        send: impl Future<Output = Result<T, SdkError<E, HttpResponse>>> + Send + 'a,
    ) -> BoxFuture<'a, Result<T>>
    where
        E: ProvideErrorMetadata + Error + 'static,
    {
        let (send, name, limiter, session) = (Box::pin(send), self.name, &self.limiter, &self.session);
        Box::pin(async move {
            session.credentials().await?;
            limiter.wait_for_turn().await;
            send.await.map_err(|error| {
                let error = AwsError::from_sdk(action(name, method), &error);
                if error.kind == ErrorKind::Credentials {
                    session.distrust_credentials();
                }
                error
            })
        })
    }
}

/// Names a call as IAM does: `eks` and `list_nodegroups` give `eks:ListNodegroups`.
fn action(service: &str, method: &str) -> String {
    let words = method.split('_').filter_map(|word| word.split_at_checked(1));
    words.fold(format!("{service}:"), |action, (first, rest)| action + &first.to_uppercase() + rest)
}

/// Sends `connection.service.operation().with_its(arguments)`.
macro_rules! call {
    ($connection:ident.$service:ident.$method:ident() $($arguments:tt)*) => {
        $connection.$service.call(stringify!($method), $connection.$service.client.$method() $($arguments)* .send())
    };
}

/// Like `call!`, and gives every page. The SDK's paginators would bypass the rate limit.
macro_rules! pages {
    ($connection:ident.iam.$($request:tt)*) => {
        $crate::aws::transport::pages!(@by marker set_marker $connection.iam.$($request)*)
    };
    ($connection:ident.$($request:tt)*) => {
        $crate::aws::transport::pages!(@by next_token set_next_token $connection.$($request)*)
    };
    (@by $token:ident $set_token:ident $($request:tt)*) => {
        $crate::aws::transport::all_pages(
            |token| $crate::aws::transport::call!($($request)*.$set_token(token)),
            |page| page.$token.clone(),
        )
    };
}

pub(super) use {call, pages};

pub fn all_pages<'a, P: Send + 'a>(
    read: impl Fn(Option<String>) -> BoxFuture<'a, Result<P>> + Send + 'a,
    token_of: fn(&P) -> Option<String>,
) -> BoxFuture<'a, Result<Vec<P>>> {
    Box::pin(async move {
        let mut pages = Vec::new();
        let mut tokens: Vec<String> = Vec::new();
        loop {
            let page = read(tokens.last().cloned()).await?;
            let token = token_of(&page).filter(|token| !token.is_empty());
            pages.push(page);
            // An empty page may hand back the token that it was given, but not for ever.
            match token {
                None => return Ok(pages),
                Some(token) if tokens.iter().filter(|seen| **seen == token).count() < 5 => tokens.push(token),
                Some(_) => return Err(AwsError::incomplete("an end: a list repeats its page token")),
            }
        }
    })
}

/// Runs reads a few at a time and collects their results in order. It stops at the first error.
pub fn try_gather<T, F>(reads: impl IntoIterator<Item = F>) -> TryCollect<Buffered<Iter<IntoIter<F>>>, Vec<T>>
where
    F: Future<Output = Result<T>>,
{
    stream::iter(Vec::from_iter(reads)).buffered(CONCURRENCY).try_collect()
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    type Page = (Vec<u8>, Option<String>);

    #[test]
    fn an_action_is_spelled_as_in_a_policy() {
        assert_eq!(action("eks", "update_nodegroup_config"), "eks:UpdateNodegroupConfig");
    }

    #[tokio::test]
    async fn paging_goes_on_through_an_empty_page() {
        let read = |token: Option<String>| {
            let page: Page = match token.as_deref() {
                None => (vec![1], Some("a".into())),
                Some("a") => (vec![], Some("b".into())),
                _ => (vec![2], Some(String::new())),
            };
            async { Ok(page) }.boxed()
        };
        let pages = all_pages(read, |page| page.1.clone()).await.unwrap();
        assert_eq!(pages.into_iter().flat_map(|page| page.0).collect::<Vec<_>>(), [1, 2]);
    }

    #[tokio::test]
    async fn a_list_that_goes_in_circles_is_an_error_and_not_a_short_list() {
        let read = |_| async { Ok::<Page, _>((vec![1], Some("again".into()))) }.boxed();
        assert!(all_pages(read, |page| page.1.clone()).await.unwrap_err().is_passing());
    }
}
