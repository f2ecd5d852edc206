// Package routes tests forwards and exposed services as an operator steers them on
// real gateway processes: health checks, the PROXY protocol, reload, connections and
// cut. It holds only tests, and starts its processes through e2e/harness.
package routes
