//! `drover run`.

use std::fmt;
use std::io::IsTerminal;
use std::net::SocketAddr;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::Context;
use jiff::SignedDuration;
use tracing::Level;
use tracing::field::Field;
use tracing_subscriber::field::MakeExt;
use tracing_subscriber::filter::filter_fn;
use tracing_subscriber::fmt::format::{Writer, debug_fn};
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::util::SubscriberInitExt;
use tracing_subscriber::{EnvFilter, Layer};

use super::connection::Connection;
use super::output;
use super::owner::Owner;
use crate::operator::{self, Options};
use crate::status::RequeueIntervals;

const LONGEST: Duration = Duration::from_hours(24 * 7);

#[derive(Debug, clap::Args)]
pub struct Args {
    #[command(flatten)]
    owner: Owner,
    /// Watch the groups of this namespace alone; may be repeated [default: all]
    #[arg(short, long, value_delimiter = ',', value_parser = clap::builder::NonEmptyStringValueParser::new())]
    namespace: Vec<String>,
    /// Run only the TargetClusters with these labels, and their groups, under a lease of their own
    #[arg(short = 'l', long)]
    selector: Option<String>,
    /// How often each group is checked for drift
    #[arg(long, default_value = "5m", value_parser = period)]
    resync: Duration,
    /// How long a disruptive plan must stay the same before it starts
    #[arg(long, default_value = "10s", value_parser = duration)]
    settle: Duration,
    /// How often a change in flight is looked at
    #[arg(long, default_value = "10s", value_parser = period)]
    poll: Duration,
    /// Where to serve /metrics, /healthz and /readyz
    #[arg(long, default_value = "127.0.0.1:8080", value_name = "IP:PORT")]
    metrics_addr: SocketAddr,
    /// Act only while holding a Lease in $POD_NAMESPACE, so that several replicas can run
    #[arg(long)]
    leader_elect: bool,
    /// How to write logs; RUST_LOG sets their level
    #[arg(long, value_enum, default_value_t = LogFormat::Text)]
    log_format: LogFormat,
    #[command(flatten)]
    connection: Connection,
}

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
enum LogFormat {
    Text,
    Json,
}

pub async fn run(args: &Args) -> anyhow::Result<ExitCode> {
    start_logging(args.log_format)?;
    let options = Options {
        owner: args.owner.id.clone(),
        namespaces: args.namespace.iter().cloned().collect(),
        selector: args.selector.clone().filter(|selector| !selector.is_empty()),
        intervals: RequeueIntervals { poll: args.poll, resync: args.resync },
        settle: args.settle,
        metrics_addr: args.metrics_addr,
        leader_elect: args.leader_elect,
    };
    let ended = async { Box::pin(operator::run(options, args.connection.config().await?)).await }.await;
    Ok(ended.map_or_else(
        |error| {
            tracing::error!("{error:#}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    ))
}

fn start_logging(format: LogFormat) -> anyhow::Result<()> {
    let wanted = std::env::var("RUST_LOG").ok().filter(|wanted| !wanted.is_empty());
    let levels =
        EnvFilter::try_new(wanted.as_deref().unwrap_or("error,drover=info")).context("RUST_LOG is not valid")?;
    // Below warnings, libraries log whole requests, with their tokens and user data.
    let discreet = filter_fn(|event| event.target().starts_with("drover") || *event.level() <= Level::WARN);
    let lines = tracing_subscriber::fmt::layer().with_writer(std::io::stderr);
    let lines = match format {
        LogFormat::Json => lines.json().flatten_event(true).with_span_list(false).boxed(),
        LogFormat::Text => {
            let lines = lines.with_target(false).fmt_fields(debug_fn(write_field).delimited(" "));
            if std::io::stderr().is_terminal() { lines.boxed() } else { lines.with_ansi(false).boxed() }
        }
    };
    Ok(tracing_subscriber::registry().with(lines).with(levels).with(discreet).try_init()?)
}

/// Writes one field of a text log, escaped like any other output.
fn write_field(writer: &mut Writer<'_>, field: &Field, value: &dyn fmt::Debug) -> fmt::Result {
    let value = output::escape(&format!("{value:?}"));
    if field.name() == "message" { writer.write_str(&value) } else { write!(writer, "{field}={value}") }
}

fn duration(text: &str) -> Result<Duration, String> {
    let parsed = text.parse::<SignedDuration>().ok().and_then(|duration| Duration::try_from(duration).ok());
    parsed.filter(|duration| *duration <= LONGEST).ok_or_else(|| "give up to 168h, written like 30s or 5m".to_owned())
}

fn period(text: &str) -> Result<Duration, String> {
    Some(duration(text)?).filter(|period| !period.is_zero()).ok_or_else(|| "it must be longer than zero".to_owned())
}
