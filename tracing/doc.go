// Package tracing gives each call of a processor an OpenTelemetry span, by the conventions for messaging, and carries
// the trace on in the headers of its outputs. It needs only the OpenTelemetry API: the service chooses the SDK and the
// exporter. No span holds a key or a value.
package tracing
