// Package sim holds the seeded simulation of the data path. Its tests run the
// real records, channels, endpoints, relays, links and wire versions on one
// goroutine, over pretended transports and a pretended clock.
//
// A failure prints its seed; SEAMGATE_SEED replays it, and SEAMGATE_RUNS sets
// how many seeds are tried.
package sim
