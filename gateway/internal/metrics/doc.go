// Package metrics serves a gateway's state in Prometheus's formats.
//
// One table names every metric, and docs/metrics.md is checked against it. The
// package keeps no counts and starts no goroutine: each scrape takes one Sample,
// so nothing on the data path pays for metrics.
//
// It must not import package gateway or client.
package metrics
