// Package clib tests the C library against the Go one, and against real gateways.
// It builds the programs in libseamgate/test with make, under AddressSanitizer and
// UndefinedBehaviorSanitizer. It has only tests, and must not import gateway.
package clib
