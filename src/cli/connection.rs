//! Reaching the management cluster, with kubectl's flags.

use std::path::PathBuf;

use anyhow::Context;
use kube::config::{KubeConfigOptions, Kubeconfig};
use kube::{Client, Config};

#[derive(Debug, clap::Args)]
pub struct Connection {
    /// The management cluster's kubeconfig [default: $KUBECONFIG, ~/.kube/config, then the pod's own]
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// The kubeconfig context to use
    #[arg(long, value_name = "NAME")]
    context: Option<String>,
}

impl Connection {
    /// Whether the user named a cluster, rather than leaving it to the environment.
    pub fn is_explicit(&self) -> bool {
        self.kubeconfig.is_some() || self.context.is_some()
    }

    pub async fn config(&self) -> anyhow::Result<Config> {
        let options = KubeConfigOptions { context: self.context.clone(), ..KubeConfigOptions::default() };
        let config = match &self.kubeconfig {
            Some(path) => Config::from_custom_kubeconfig(Kubeconfig::read_from(path)?, &options).await,
            None if self.is_explicit() => Config::from_kubeconfig(&options).await,
            None => {
                let found = Config::infer().await.ok();
                return found.context("no management cluster is configured; set KUBECONFIG or pass --kubeconfig");
            }
        };
        config.context("cannot use the kubeconfig")
    }

    pub async fn client(&self) -> anyhow::Result<Client> {
        Client::try_from(self.config().await?).context("cannot make a client for the management cluster")
    }
}
