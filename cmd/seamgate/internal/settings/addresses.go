package settings

import (
	"fmt"
	"net"
	"net/netip"
	"strings"

	"github.com/seamgate/seamgate/gateway"
)

// parseHost reads HOST or HOST:PORT. With no port, the result ends in a colon
// for completePorts to add one.
func parseHost(text string) (string, error) {
	if text == "" {
		return "", nil
	}
	if strings.Trim(text, "0123456789") == "" {
		return "", fmt.Errorf("%q has no host: write 127.0.0.1:%s for loopback", text, text)
	}
	if _, _, err := net.SplitHostPort(text); err == nil && !strings.Contains(text, "/") {
		return text, nil
	}
	host := strings.TrimSuffix(strings.TrimPrefix(text, "["), "]")
	if _, err := netip.ParseAddr(host); err != nil && strings.ContainsAny(text, ":/[] ") {
		return "", fmt.Errorf("%q is not HOST or HOST:PORT, such as node-a, 10.0.0.1:%[2]s or [fd00::1]:%[2]s", text, gateway.DefaultPort)
	}
	return net.JoinHostPort(host, ""), nil
}

// parseAddress reads HOST:PORT or unix:PATH.
func parseAddress(text string) (gateway.Address, error) {
	text = strings.TrimSpace(text)
	if path, ok := strings.CutPrefix(text, "unix:"); ok {
		var err error
		if !strings.HasPrefix(path, "@") { // an abstract socket has no path
			path, err = parsePath(path)
		}
		return gateway.Address{Network: "unix", Address: path}, err
	}
	if _, _, err := net.SplitHostPort(text); err != nil || strings.Contains(text, "/") {
		return gateway.Address{}, fmt.Errorf("%q is not HOST:PORT or unix:PATH, such as 127.0.0.1:6379, [::1]:6379 or unix:/run/redis.sock", text)
	}
	return gateway.Address{Network: "tcp", Address: text}, nil
}

func parseExpose(text string) (gateway.Expose, error) {
	service, addressText, ok := strings.Cut(text, "=")
	if !ok || strings.Contains(service, ":") {
		return gateway.Expose{}, fmt.Errorf("%q is not SERVICE=ADDR, such as redis=127.0.0.1:6379", text)
	}
	address, err := parseAddress(addressText)
	return gateway.Expose{Service: strings.TrimSpace(service), Address: address}, err
}
