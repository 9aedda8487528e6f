module github.com/truestack-dev/truestack/test/otel

go 1.26.0

require (
	github.com/truestack-dev/truestack v0.0.0
	go.opentelemetry.io/collector/receiver/otlpreceiver v1.73.0
)

replace github.com/truestack-dev/truestack => ../..
