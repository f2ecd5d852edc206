// Package keeper tests, on real processes, that forwarded and exposed connections
// outlive their gateways while a keeper holds them, and are reset when they cannot.
// The applications at both ends are the test itself.
package keeper
