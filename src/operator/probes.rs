//! `/healthz`, `/readyz` and `/metrics`.

use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use axum::Router;
use axum::routing::get;
use http::StatusCode;
use http::header::CONTENT_TYPE;
use tokio::net::TcpListener;

use super::metrics::Metrics;

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

/// True from the end of the start-up checks until the stop. A standby is ready, or a rolling update would never end.
#[derive(Clone, Default)]
pub struct Readiness(Arc<AtomicBool>);

impl Readiness {
    pub fn set(&self, ready: bool) {
        self.0.store(ready, Ordering::Relaxed);
    }

    fn answer(&self) -> (StatusCode, &'static str) {
        if self.0.load(Ordering::Relaxed) {
            (StatusCode::OK, "ok\n")
        } else {
            (StatusCode::SERVICE_UNAVAILABLE, "starting or stopping\n")
        }
    }
}

/// On Linux `[::]` takes IPv4 too, so it serves a pod of either family.
pub async fn listen(address: SocketAddr) -> io::Result<TcpListener> {
    match TcpListener::bind(address).await {
        Err(error) => TcpListener::bind(without_ipv6(address, error)?).await,
        bound => bound,
    }
}

/// Where to listen instead, if the error may be that of a kernel with no IPv6.
fn without_ipv6(address: SocketAddr, error: io::Error) -> io::Result<SocketAddr> {
    if address.ip() != Ipv6Addr::UNSPECIFIED || error.kind() == io::ErrorKind::AddrInUse {
        return Err(error);
    }
    Ok((Ipv4Addr::UNSPECIFIED, address.port()).into())
}

pub async fn serve(listener: TcpListener, readiness: Readiness, metrics: Arc<Metrics>) -> io::Result<()> {
    let scrape = async move || {
        metrics.text().map(|text| ([(CONTENT_TYPE, OPEN_METRICS)], text)).map_err(|_| StatusCode::INTERNAL_SERVER_ERROR)
    };
    let routes = Router::new()
        .route("/healthz", get(async || "ok\n"))
        .route("/readyz", get(async move || readiness.answer()))
        .route("/metrics", get(scrape));
    axum::serve(listener, routes).await
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_address_of_every_interface_falls_back_to_ipv4() {
        let next = |address: &str, kind: io::ErrorKind| without_ipv6(address.parse().unwrap(), kind.into()).ok();
        assert_eq!(next("[::]:8080", io::ErrorKind::Unsupported), "0.0.0.0:8080".parse().ok());
        assert_eq!(next("[::]:8080", io::ErrorKind::AddrInUse), None);
        assert_eq!(next("[::1]:8080", io::ErrorKind::Unsupported), None);
        assert_eq!(next("127.0.0.1:8080", io::ErrorKind::Unsupported), None);
    }
}
