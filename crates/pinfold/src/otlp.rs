//! Records as OpenTelemetry's logs. The messages have only the fields of OTLP 1.0 that are used.

use std::time::UNIX_EPOCH;

use prost::{Message, Oneof};
use serde_json::{Map, Value};

use crate::Verdict;
use crate::ledger::Record;

const INFO: i32 = 9;
const WARN: i32 = 13;

#[derive(Message)]
struct ExportRequest {
    #[prost(message, repeated, tag = "1")]
    resource_logs: Vec<ResourceLogs>,
}

#[derive(Message)]
struct ResourceLogs {
    #[prost(message, optional, tag = "1")]
    resource: Option<Resource>,
    #[prost(message, repeated, tag = "2")]
    scope_logs: Vec<ScopeLogs>,
}

#[derive(Message)]
struct Resource {
    #[prost(message, repeated, tag = "1")]
    attributes: Vec<KeyValue>,
}

#[derive(Message)]
struct ScopeLogs {
    #[prost(message, repeated, tag = "2")]
    log_records: Vec<LogRecord>,
}

#[derive(Message)]
struct LogRecord {
    #[prost(fixed64, tag = "1")]
    time_unix_nano: u64,
    #[prost(int32, tag = "2")]
    severity_number: i32,
    #[prost(string, tag = "3")]
    severity_text: String,
    #[prost(message, optional, tag = "5")]
    body: Option<AnyValue>,
    #[prost(message, repeated, tag = "6")]
    attributes: Vec<KeyValue>,
    #[prost(string, tag = "12")]
    event_name: String,
}

#[derive(Message)]
struct KeyValue {
    #[prost(string, tag = "1")]
    key: String,
    #[prost(message, optional, tag = "2")]
    value: Option<AnyValue>,
}

#[derive(Message)]
struct AnyValue {
    #[prost(oneof = "Scalar", tags = "1, 2, 3")]
    value: Option<Scalar>,
}

#[derive(Oneof)]
enum Scalar {
    #[prost(string, tag = "1")]
    Text(String),
    #[prost(bool, tag = "2")]
    Bool(bool),
    #[prost(int64, tag = "3")]
    Integer(i64),
}

#[derive(Message)]
struct ExportResponse {
    #[prost(message, optional, tag = "1")]
    partial_success: Option<PartialSuccess>,
}

#[derive(Message)]
struct PartialSuccess {
    #[prost(int64, tag = "1")]
    rejected_log_records: i64,
    #[prost(string, tag = "2")]
    error_message: String,
}

/// A list or an object becomes its JSON, since many back ends index only flat values.
fn any(value: Value) -> Option<AnyValue> {
    let scalar = match value {
        Value::String(text) => Scalar::Text(text),
        Value::Bool(value) => Scalar::Bool(value),
        other => other
            .as_i64()
            .map_or_else(|| Scalar::Text(other.to_string()), Scalar::Integer),
    };
    Some(AnyValue {
        value: Some(scalar),
    })
}

fn log_record(record: &Record) -> LogRecord {
    let fields: Map<String, Value> = serde_json::from_str(record.json()).unwrap_or_default();
    let time = humantime::parse_rfc3339(&record.time).unwrap_or(UNIX_EPOCH);
    let (severity_number, severity) = if record.verdict == Verdict::Deny {
        (WARN, "WARN")
    } else {
        (INFO, "INFO")
    };
    let event = fields
        .get("event")
        .and_then(Value::as_str)
        .unwrap_or_default();
    LogRecord {
        time_unix_nano: time
            .duration_since(UNIX_EPOCH)
            .unwrap_or_default()
            .as_nanos() as u64,
        severity_number,
        severity_text: severity.into(),
        body: any(record.subject.as_str().into()),
        event_name: format!("pinfold.{event}"),
        attributes: fields
            .into_iter()
            .filter(|(name, value)| !value.is_null() && name != "subject" && name != "time")
            .map(|(name, value)| KeyValue {
                key: format!("pinfold.{name}"),
                value: any(value),
            })
            .collect(),
    }
}

/// `resource`: the names and values that say where the records come from.
pub(crate) fn request(records: &[Record], resource: &[(String, String)]) -> Vec<u8> {
    let attribute = |(key, value): &(String, String)| KeyValue {
        key: key.clone(),
        value: any(value.as_str().into()),
    };
    let logs = ResourceLogs {
        resource: Some(Resource {
            attributes: resource.iter().map(attribute).collect(),
        }),
        scope_logs: vec![ScopeLogs {
            log_records: records.iter().map(log_record).collect(),
        }],
    };
    ExportRequest {
        resource_logs: vec![logs],
    }
    .encode_to_vec()
}

/// How many records a collector has rejected while it took the others, and why.
pub(crate) fn rejected(response: &[u8]) -> Option<(i64, String)> {
    let partial = ExportResponse::decode(response).ok()?.partial_success?;
    (partial.rejected_log_records > 0)
        .then_some((partial.rejected_log_records, partial.error_message))
}
