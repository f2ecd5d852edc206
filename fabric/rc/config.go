package rc

import (
	"errors"
	"fmt"
	"net/netip"

	"github.com/seamgate/seamgate/fabric"
)

// MaxWindow bounds Config.Window.
const MaxWindow = 4096

const (
	maxRetries      = 7
	maxAckTimeout   = 31
	maxTOS          = 255
	maxMessageBytes = 1 << 20

	defaultBudgetBytes  = 64 << 20
	defaultMessageBytes = 16 << 10
)

// Config sets up a Fabric. Start from DefaultConfig: zero is a meaningful
// number of retries.
type Config struct {
	// Address is the IP or IP:port of an RDMA interface. With port 0 or none,
	// one is picked, so that two boots can overlap.
	Address string
	// RetryCount, 0 to 7, is how often an unacknowledged packet is sent again.
	// Fewer find a dead peer sooner and tolerate less loss. The dialling end's
	// count holds for both ends.
	RetryCount int
	// AckTimeout, 1 to 31, makes each try wait 4.096 µs × 2^AckTimeout. Zero
	// keeps the route's own timeout.
	AckTimeout int
	// RNRRetries, 0 to 7, is how often the peer may send again to this end when
	// no receive is posted; 7 is for ever. Only a peer that breaks the credit
	// rules needs any.
	RNRRetries int
	// TOS, 1 to 255, is the traffic class of what this end sends: on RoCE, the
	// byte of the IP header that holds the DSCP and the ECN bits. With zero, a
	// link that this end dials has the host's default, and one that it accepts
	// has the dialling end's class.
	TOS int
	// BudgetBytes bounds the pinned memory of all links together, and is itself
	// capped by the memlock limit. Zero means 64 MiB.
	BudgetBytes int64
	// Window is the number of receives posted on each link. More carry more
	// over a long path, and leave room for fewer links. Zero fits it to the
	// budget.
	Window int
	// MessageBytes is the size of one receive. A link uses the smaller of its
	// two ends' sizes. Zero means 16 KiB.
	MessageBytes int
	// CompletionEntries caps each completion queue, and with it the window.
	// Zero leaves that to the device.
	CompletionEntries int
}

// DefaultConfig returns the settings of a gateway, all but the address.
func DefaultConfig() Config {
	return Config{RetryCount: maxRetries, AckTimeout: 17, RNRRetries: 6}
}

// Validate checks the settings without touching a device. It allows an empty
// Address, which Open does not.
func (c Config) Validate() error {
	var errs []error
	within := func(name string, value, low, high int) {
		if value < low || value > high {
			errs = append(errs, fmt.Errorf("RC %s is %d: use %d to %d", name, value, low, high))
		}
	}
	within("retry count", c.RetryCount, 0, maxRetries)
	within("ACK timeout", c.AckTimeout, 0, maxAckTimeout)
	within("RNR retry count", c.RNRRetries, 0, maxRetries)
	within("traffic class", c.TOS, 0, maxTOS)
	if c.Window != 0 {
		within("window", c.Window, fabric.MinReceives, MaxWindow)
	}
	if c.MessageBytes != 0 {
		within("message size", c.MessageBytes, fabric.MinMessageBytes, maxMessageBytes)
	}
	if c.CompletionEntries != 0 && c.CompletionEntries < fabric.MinReceives {
		errs = append(errs, fmt.Errorf("RC completion queue size is %d: use %d or more", c.CompletionEntries, fabric.MinReceives))
	}
	if c.BudgetBytes < 0 {
		errs = append(errs, fmt.Errorf("RC budget is %d bytes: use a positive size", c.BudgetBytes))
	}
	if c.Address != "" {
		_, err := parseAddress(c.Address)
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}

func parseAddress(address string) (netip.AddrPort, error) {
	parsed, err := netip.ParseAddrPort(address)
	if err != nil {
		ip, err := netip.ParseAddr(address)
		if err != nil {
			return parsed, fmt.Errorf("RC address %q is neither IP nor IP:port", address)
		}
		parsed = netip.AddrPortFrom(ip, 0)
	}
	return netip.AddrPortFrom(parsed.Addr().Unmap(), parsed.Port()), nil
}

// checkRoutable refuses addresses that name no one device. The connection
// manager takes them, and then never answers.
func checkRoutable(ip netip.Addr) error {
	if ip.IsLoopback() || ip.IsUnspecified() || ip.IsMulticast() || ip.Zone() != "" {
		return fmt.Errorf("%s cannot carry RC: set --rc-address to the IP address of an RDMA interface", ip)
	}
	return nil
}
