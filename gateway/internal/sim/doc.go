// Package sim holds the seeded simulation. Its tests run the real peers, router,
// registry and relay of each gateway on one goroutine, over a pretended network,
// gossip and clock. That is a cluster, and two worlds are built on it.
//
// The world of peers has three to five nodes, whose links carry only pings. The
// world of the data path has two, and adds the real records, channels, endpoints,
// links and wire versions. Its services are replaced, frozen and killed, over a
// pretended lock file.
//
// A failure prints its seed; SEAMGATE_SEED replays it, with each step logged, and
// SEAMGATE_RUNS sets how many seeds are tried.
package sim
