package hostport

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strconv"
	"strings"
)

// ErrForm is matched by the error for a text that does not have the two parts.
var ErrForm = errors.New("not HOST:PORT")

// Split reads HOST:PORT or [HOST]:PORT. The host may be empty, and the port 0.
func Split(text string) (host string, port uint16, err error) {
	host, portText, err := net.SplitHostPort(text)
	if err != nil {
		return "", 0, fmt.Errorf("%q is %w", text, ErrForm)
	}
	number, err := strconv.ParseUint(portText, 10, 16)
	if err != nil {
		return "", 0, fmt.Errorf("the port of %q is not a number up to 65535", text)
	}
	return host, uint16(number), nil
}

// SplitDefault is Split for an address that peers dial, so it refuses port 0. It
// also reads a host or an IP address alone, which gets defaultPort.
func SplitDefault(text string, defaultPort uint16) (host string, port uint16, err error) {
	host, port = text, defaultPort
	if strings.HasPrefix(text, "[") && strings.HasSuffix(text, "]") {
		host = text[1 : len(text)-1]
	}
	if _, notIP := netip.ParseAddr(host); notIP != nil && strings.Contains(text, ":") {
		host, port, err = Split(text)
	}
	switch {
	case errors.Is(err, ErrForm):
		return "", 0, err
	case err != nil, port == 0:
		return "", 0, fmt.Errorf("%q needs a port from 1 to 65535", text)
	}
	return host, port, nil
}
