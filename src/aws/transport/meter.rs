//! Sees each attempt at a call, the SDK's retries too, for the rate limit and for metrics.

use std::fmt;
use std::sync::Arc;
use std::time::Instant;

use aws_smithy_runtime_api::box_error::BoxError;
use aws_smithy_runtime_api::client::interceptors::Intercept;
use aws_smithy_runtime_api::client::interceptors::context::{
    BeforeTransmitInterceptorContextRef, FinalizerInterceptorContextRef,
};
use aws_smithy_runtime_api::client::orchestrator::{HttpResponse, Metadata};
use aws_smithy_runtime_api::client::runtime_components::RuntimeComponents;
use aws_smithy_types::config_bag::{ConfigBag, Storable, StoreReplace};

use super::Limiter;
use crate::aws::error::is_throttle;
use crate::aws::{Call, CallHook};

pub struct Meter {
    service: &'static str,
    limiter: Option<Arc<Limiter>>,
    hook: Option<CallHook>,
}

impl Meter {
    pub fn new(service: &'static str, limiter: Option<Arc<Limiter>>, hook: Option<CallHook>) -> Self {
        Self { service, limiter, hook }
    }
}

impl fmt::Debug for Meter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Meter({})", self.service)
    }
}

#[derive(Clone, Debug)]
struct Began(Instant);

impl Storable for Began {
    type Storer = StoreReplace<Self>;
}

impl Intercept for Meter {
    fn name(&self) -> &'static str {
        "Meter"
    }

    fn read_before_attempt(
        &self,
        _: &BeforeTransmitInterceptorContextRef<'_>,
        _: &RuntimeComponents,
        bag: &mut ConfigBag,
    ) -> Result<(), BoxError> {
        bag.interceptor_state().store_put(Began(Instant::now()));
        Ok(())
    }

    fn read_after_attempt(
        &self,
        context: &FinalizerInterceptorContextRef<'_>,
        _: &RuntimeComponents,
        bag: &mut ConfigBag,
    ) -> Result<(), BoxError> {
        let error = match context.response() {
            Some(response) if response.status().is_success() => None,
            Some(response) => Some(error_code(response).unwrap_or_else(|| format!("Http{}", response.status()))),
            None => Some("NoReply".to_owned()),
        };
        if let Some(limiter) = &self.limiter {
            limiter.record(error.as_deref().is_some_and(|code| is_throttle(code) || code == "Http429"));
        }
        if let Some(hook) = &self.hook {
            hook(Call {
                service: self.service,
                action: bag.load::<Metadata>().map_or("", Metadata::name),
                latency: bag.load::<Began>().map(|began| began.0.elapsed()).unwrap_or_default(),
                error: error.as_deref(),
            });
        }
        Ok(())
    }
}

/// An interceptor gets the SDK's error without its type, so the code is taken from the reply.
fn error_code(response: &HttpResponse) -> Option<String> {
    let body = response.body().bytes().and_then(|bytes| str::from_utf8(bytes).ok()).unwrap_or_default();
    let from_xml = || Some(body.split_once("<Code>")?.1.split_once('<')?.0.to_owned());
    let from_json = || Some(serde_json::from_str::<serde_json::Value>(body).ok()?.get("__type")?.as_str()?.to_owned());
    let code = response.headers().get("x-amzn-errortype").map(str::to_owned).or_else(from_xml).or_else(from_json)?;
    Some(code.split(':').next()?.rsplit('#').next()?.to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_code_is_found_in_each_protocol() {
        let reply = |body: &str| HttpResponse::new(400.try_into().unwrap(), body.into());
        let mut rest = reply("{}");
        rest.headers_mut().insert("x-amzn-errortype", "Throttling:http://internal.example/");
        for reply in [rest, reply("<Error><Code>Throttling</Code></Error>"), reply(r#"{"__type":"ssm#Throttling"}"#)] {
            assert_eq!(error_code(&reply).as_deref(), Some("Throttling"));
        }
        assert_eq!(error_code(&reply("<html>")), None);
    }
}
