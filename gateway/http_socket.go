package gateway

import (
	"errors"
	"fmt"
	"net"
	"slices"

	"github.com/seamgate/seamgate/internal/handover"
)

func (c Config) checkHTTP(p *problems) {
	if c.HTTP == "" {
		return
	}
	_, port, err := splitAddress(c.HTTP)
	p.unless(err == nil, "http", "%q is not HOST:PORT, such as 127.0.0.1:9470, or :9470 for every interface", c.HTTP)
	taken := c.HTTP == c.Listen || slices.ContainsFunc(c.Forward, func(f Forward) bool { return f.Address == Address{"tcp", c.HTTP} })
	p.unless(port == 0 || !taken, "http", "%q is listened on twice: give each listener an address of its own", c.HTTP)
}

func (s *sockets) listenHTTP(address string) error {
	if address == "" {
		return nil
	}
	at, err := net.ResolveTCPAddr("tcp", address)
	if err == nil {
		s.http, err = net.ListenTCP("tcp", at)
	}
	if err != nil {
		return fmt.Errorf("%w: choose another address with --http", err)
	}
	return nil
}

// inheritHTTP lets a takeover add, move or drop the port. A listener that stays
// in the offer is closed with it.
func (s *sockets) inheritHTTP(address string, offer *handover.Offer) error {
	if address == "" || !slices.ContainsFunc(offer.Files, func(f handover.File) bool { return f.Name == fileHTTP }) {
		return s.listenHTTP(address)
	}
	listener, configured, err := inheritFile[*net.TCPListener](offer, fileHTTP, net.FileListener)
	if err != nil {
		return err
	}
	if address != configured && address != listener.Addr().String() {
		return errors.Join(listener.Close(), s.listenHTTP(address))
	}
	s.http = listener
	return nil
}

func (s *sockets) httpAddress() string {
	if s.http == nil {
		return ""
	}
	return s.http.Addr().String()
}
