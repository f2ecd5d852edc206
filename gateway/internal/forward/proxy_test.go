package forward

import (
	"encoding/hex"
	"net"
	"net/netip"
	"testing"

	"github.com/seamgate/seamgate/internal/channel"
	"github.com/seamgate/seamgate/internal/testwait"
)

func TestTheBytesOfAProxyHeader(t *testing.T) {
	const signature, local = "0d0a0d0a000d0a515549540a", "20000000"
	const zeros = "0000000000000000000000000000"
	for addresses, want := range map[[2]string]string{
		{"10.0.0.7:258", "10.0.0.1:5432"}:          "2111000c" + "0a000007" + "0a000001" + "0102" + "1538",
		{"[::ffff:10.0.0.7]:258", "10.0.0.1:5432"}: "2111000c" + "0a000007" + "0a000001" + "0102" + "1538",
		{"[::7]:258", "[::1]:5432"}:                "21210024" + zeros + "0007" + zeros + "0001" + "0102" + "1538",
		{"", ""}:                                   local,
		{"10.0.0.7:258", ""}:                       local,
		{"10.0.0.7:258", "[::1]:5432"}:             local,
	} {
		var terms channel.Terms
		terms.Client, _ = netip.ParseAddrPort(addresses[0])
		terms.Dialled, _ = netip.ParseAddrPort(addresses[1])
		if got := hex.EncodeToString(proxyHeader(terms)); got != signature+want {
			t.Errorf("%q gave %s, want %s", addresses, got, signature+want)
		}
	}
}

func headerOf(client net.Conn) string {
	var terms channel.Terms
	terms.Client, _ = netip.ParseAddrPort(client.LocalAddr().String()) // a Unix socket has neither
	terms.Dialled, _ = netip.ParseAddrPort(client.RemoteAddr().String())
	return string(proxyHeader(terms))
}

func TestTheProxyHeaderIsWrittenOnceWhereverATakeoverFalls(t *testing.T) {
	onBothNetworks(t, func(t *testing.T, p *pair) {
		reload(t, p.far, func(cfg *Config) { cfg.Rules.ProxyProtocol = []string{"db"} })
		shrinkBacklog(t, p.backend)
		connected := p.dial()
		testwait.Until(t, "the backlog is full", some(p.far, func(s *socket) bool { return s.state == carrying }))
		connecting := p.dial()
		sendAll(t, connecting, []byte("second"))
		testwait.Until(t, "a dial waits", some(p.far, func(s *socket) bool { return s.state == dialling && s.attempt == nil }))

		successor(t, p.far, p.far.cfg).Abandon()
		p.far.Thaw()
		p.replace(&p.near, &p.far)
		sendAll(t, connected, []byte("first"))
		wantRest(t, p.accept(), []byte(headerOf(connected)+"first"))
		wantRest(t, p.accept(), []byte(headerOf(connecting)+"second"))
	})
}
