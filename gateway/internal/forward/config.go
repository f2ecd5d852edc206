package forward

import (
	"context"
	"fmt"
	"os"
	"time"

	"go.uber.org/zap"

	"github.com/seamgate/seamgate/gateway/internal/descriptors"
	"github.com/seamgate/seamgate/internal/hostport"
	"github.com/seamgate/seamgate/internal/ident"
	"github.com/seamgate/seamgate/internal/listing"
)

// The networks that a socket can be on.
const (
	TCP  = "tcp"
	Unix = "unix"
)

// Expose offers the server at Address as a service.
type Expose struct{ Service, Network, Address string }

// Forward listens on Address and carries each connection to Target.
type Forward struct {
	Network, Address string
	Target           ident.Target
}

// Config is what a Forwarder is made from.
type Config struct {
	Node         string
	ResumeWindow time.Duration
	// MemoryBytes bounds the windows and the kept bytes of all connections.
	MemoryBytes int
	// JournalResized, if set, is told now and then how much of that is outside Go's heap.
	JournalResized func(residentBytes int)
	// Dir is the run directory, where a keeper may be. If it is empty, there is none.
	Dir string
	// Descriptors is shared with the gateway's links. If it is nil, there are none.
	Descriptors *descriptors.Account
	// SocketMode is the permission of Unix listeners; 0600 if zero.
	SocketMode os.FileMode
	Exposes    []Expose
	Forwards   []Forward
	Rules      Rules
	// Listing says which nodes offer a service. It is called under the lock, and must
	// not wait. If it is nil, none is known to.
	Listing func(service string) listing.Listing
	Log     *zap.Logger
	// Stopping, if set, ends the wait for a listener that is being made.
	Stopping context.Context
}

// Rules says how exposed services are treated. One for another service has no effect.
type Rules struct {
	// Checks holds, by service, texts that have passed health.Validate.
	Checks        map[string]string
	CheckInterval time.Duration
	// CutUnhealthy and ProxyProtocol name services.
	CutUnhealthy, ProxyProtocol []string
}

func (c *Config) check() error {
	services := make(map[string]bool)
	for _, x := range c.Exposes {
		if services[x.Service] {
			return fmt.Errorf("service %s is exposed twice: keep one --expose for it", x.Service)
		}
		services[x.Service] = true
		if err := checkAddress(x.Network, x.Address); err != nil {
			return fmt.Errorf("expose %s: %w", x.Service, err)
		}
	}
	for _, x := range c.Forwards {
		if err := checkAddress(x.Network, x.Address); err != nil {
			return fmt.Errorf("forward to %s: %w", x.Target, err)
		}
	}
	return nil
}

func checkAddress(network, address string) error {
	switch network {
	case TCP:
		_, _, err := hostport.Split(address)
		return err
	case Unix:
		return nil
	}
	return fmt.Errorf("network %q is neither %s nor %s", network, TCP, Unix)
}

// display writes an address as the flags do.
func display(network, address string) string {
	if network == Unix {
		return "unix:" + address
	}
	return address
}

// port returns that of HOST:PORT, or zero.
func port(address string) uint16 {
	_, number, _ := hostport.Split(address)
	return number
}
