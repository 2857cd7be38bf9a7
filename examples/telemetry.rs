//! Sends a run's spans to JSON logs and to OpenTelemetry, and its metrics to Prometheus.
//!
//! Logs go to standard error, and the text for Prometheus to standard output. Spans are exported
//! too if `OTEL_EXPORTER_OTLP_ENDPOINT` names a collector, such as `http://localhost:4318`.

use agentflow::{checkpoint::Memory, prelude::*};
use metrics_exporter_prometheus::PrometheusBuilder;
use opentelemetry::trace::TracerProvider;
use opentelemetry_otlp::{OTEL_EXPORTER_OTLP_ENDPOINT, SpanExporter};
use opentelemetry_sdk::{Resource, trace::SdkTracerProvider};
use tracing_subscriber::{filter::LevelFilter, fmt::format::FmtSpan, prelude::*};

#[derive(State, Default, Serialize, Deserialize)]
struct Prices {
    #[reducer(min)]
    lowest: Option<u32>,
}

async fn quote(_: &Prices, shop: &u32, cx: &Ctx) -> Result<PricesUpdate> {
    if *shop == 2 && cx.attempt() == 1 {
        return Err("the shop is busy".into());
    }
    tracing::info!(shop, "got a quote");
    Ok(Prices::update().lowest(Some(100 - shop)))
}

graph! {
    Shopper<Prices> {
        START -> [quote(1), quote(2)];
        #[retry(1)]
        quote(u32) -> END;
    }
}

fn main() -> Result<()> {
    let mut traces = SdkTracerProvider::builder()
        .with_resource(Resource::builder().with_service_name("shopper").build());
    if std::env::var_os(OTEL_EXPORTER_OTLP_ENDPOINT).is_some() {
        traces = traces.with_batch_exporter(SpanExporter::builder().with_http().build()?);
    }
    let traces = traces.build();

    let logs = tracing_subscriber::fmt::layer().json().with_span_events(FmtSpan::CLOSE);
    tracing_subscriber::registry()
        .with(LevelFilter::INFO)
        .with(logs.with_writer(std::io::stderr))
        .with(tracing_opentelemetry::layer().with_tracer(traces.tracer("shopper")))
        .init();
    let metrics = PrometheusBuilder::new().install_recorder()?;

    let thread = Shopper::new().checkpointer(Memory::new()).thread("basket-1");
    tokio::runtime::Runtime::new()?.block_on(thread.run(Prices::update()).into_future())?;

    print!("{}", metrics.render());
    Ok(traces.shutdown()?)
}
