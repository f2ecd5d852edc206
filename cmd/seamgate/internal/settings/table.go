package settings

import (
	"fmt"
	"net"
	"strings"
	"time"

	"go.uber.org/zap/zapcore"

	"github.com/seamgate/seamgate/fabric"
	"github.com/seamgate/seamgate/gateway"
	"github.com/seamgate/seamgate/negotiate"
)

// Settings is everything that `seamgate run` can be told.
type Settings struct {
	gateway.Config
	LogLevel zapcore.Level
	// LogFormat is "console" or "json".
	LogFormat string
}

func defaults() Settings {
	return Settings{Config: gateway.DefaultConfig(), LogLevel: zapcore.InfoLevel, LogFormat: "console"}
}

// table binds each setting to its field in s. A word in backquotes stands for
// the value in the help.
func (s *Settings) table() []setting {
	return []setting{
		{"dir", one(&s.Dir, parsePath), "run directory `DIR`, which holds the gateway's sockets"},
		{"name", one(&s.Name, nameOf("node")), "stable name of this `NODE`"},
		{"cluster", one(&s.Cluster, nameOf("cluster")), "`NAME` of the cluster; nodes of another are refused"},
		{"listen", one(&s.Listen, parseHost), "`HOST:PORT` for gossip and links, TCP and UDP; port 0 picks a free one"},
		{"advertise", one(&s.Advertise, parseHost), "`HOST:PORT` at which peers reach this node, if not that of --listen"},
		{"join", many(&s.Join, parseHost), "seeds as `HOST:PORT,...`, retried for as long as they are missing"},
		{"wire", one(&s.Wire, negotiate.ParseRange), "`RANGE` of wire versions offered to peers, such as 1, 2 or 1-2"},
		{"local-wire", one(&s.LocalWire, negotiate.ParseRange), "`RANGE` of wire versions offered to attached services"},
		{"transports", many(&s.Transports, parseTransport), "`LIST` of transports allowed between gateways"},
		{"peer-releases", one(&s.PeerReleases, parseText), "`CONSTRAINT` on peers' releases, such as \">= 0.2, != 0.3.1\""},
		{"expose", pairs(&s.Expose, parseExpose), "offer a local server as a service: `SERVICE=ADDR`, with HOST:PORT or unix:PATH; may repeat"},
		{"forward", forwards(&s.Forward), "listen, and carry each connection to a service: `ADDR=TARGET`, such as SERVICE@NODE,NODE or SERVICE@*; may repeat"},
		{"health", pairs(&s.Health, parseHealth), "check an exposed service: `SERVICE=CHECK`, with tcp or an HTTP URL that answers 2xx while it is fit; may repeat"},
		{"health-interval", one(&s.HealthInterval, parseInterval), "`DURATION` between health checks"},
		{"cut-unhealthy", many(&s.CutUnhealthy, nameOf("service")), "reset the connections of an exposed `SERVICE` when it turns unfit; may repeat"},
		{"proxy-protocol", many(&s.ProxyProtocol, nameOf("service")), "tell the backend of an exposed `SERVICE` each client's address, by PROXY protocol 2; may repeat"},
		{"key-file", one(&s.KeyFile, parseKeyFile), "`FILE` of cluster keys, one a line, the first in use"},
		{"insecure", toggle(&s.Insecure), "allow an address other than loopback with no key"},
		{"require-encryption", toggle(&s.RequireEncryption), "forbid links between hosts that are not encrypted, which turns RC off; needs --key-file"},
		{"allow", allowances(&s.Allow), "limit a service to its own node and those named: `SERVICE=NODE,...`; may repeat"},
		{"socket-mode", one(&s.SocketMode, parseMode).shown(formatMode), "octal `MODE` of the socket that services attach to"},
		{"heartbeat", one(&s.Heartbeat, ParseDuration), "`DURATION` between link heartbeats; 0 turns them off"},
		{"resume-window", one(&s.ResumeWindow, ParseDuration).shown(formatSeconds), "`DURATION` for which a channel waits for a path"},
		{"memory", one(&s.MemoryBytes, ParseSize).shown(formatMiB), "`SIZE` that the gateway's memory stays within"},
		{"rc-address", one(&s.RCAddress, parseText), "`IP` address of the RDMA device, if not the advertised one"},
		{"rc-retry-count", one(&s.RCRetryCount, parseInt), "RC sends again `N` times after an ACK timeout, 0 to 7"},
		{"rc-ack-timeout", one(&s.RCAckTimeout, parseInt), "RC waits 4.096 µs times 2 to the power `N` for an ACK, 1 to 31"},
		{"rc-rnr-retries", one(&s.RCRNRRetries, parseInt), "RC sends again `N` times to a receiver that is not ready, 0 to 7; 7 is for ever"},
		{"rc-tos", one(&s.RCTOS, parseInt), "traffic class `N` of RC's packets, 0 to 255: four times the DSCP, plus the ECN bits; 0 leaves it to the host"},
		{"rc-budget", one(&s.RCBudgetBytes, ParseSize), "`SIZE` of the pinned memory of all RC links; 0 is an eighth of --memory"},
		{"rc-window", one(&s.RCWindow, parseInt), "`N` receives are posted on each RC link; 0 fits them to the budget"},
		{"http", one(&s.HTTP, parseText), "`HOST:PORT` for /metrics, /healthz and /readyz"},
		{"log-level", one(&s.LogLevel, parseLevel), "least `LEVEL` that is logged: debug, info, warn or error"},
		{"log-format", one(&s.LogFormat, parseLogFormat), "`FORMAT` of the log: console or json"},
	}
}

// completePorts gives --listen the default port, and the addresses of this
// node and its seeds that of --listen, where they have none.
func (s *Settings) completePorts() {
	complete := func(address *string, port string) {
		if strings.HasSuffix(*address, ":") {
			*address += port
		}
	}
	complete(&s.Listen, gateway.DefaultPort)
	_, port, _ := net.SplitHostPort(s.Listen)
	complete(&s.Advertise, port)
	if port == "0" {
		port = gateway.DefaultPort
	}
	for i := range s.Join {
		complete(&s.Join[i], port)
	}
}

func parseTransport(text string) (fabric.Transport, error) {
	return fabric.ParseTransport(strings.ToLower(text))
}

func formatSeconds(d time.Duration) string { return fmt.Sprintf("%gs", d.Seconds()) }
