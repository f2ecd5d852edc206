// Package settings reads the configuration of `seamgate run` from flags,
// SEAMGATE_* variables and a YAML file, which win in that order.
//
// One table names every setting; the three spellings, the help and the parsing
// all come from its row. This package turns text as people write it into
// values. Whether those values make sense is for gateway.Config to say.
//
// It starts no goroutine, and only cmd/seamgate imports it.
package settings
