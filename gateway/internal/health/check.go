package health

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strconv"
	"syscall"
	"time"
)

// TCP is the check that only connects to the backend.
const TCP = "tcp"

const (
	// maxHeaderBytes bounds the head of an answer. A longer one counts as none.
	maxHeaderBytes = 16 << 10
	// The body means nothing. A short one is read, so that the server sees no reset.
	maxBodyBytes = 4 << 10
	bodyTime     = 20 * time.Millisecond
)

// Check is one service's check. Two are equal if they ask the same, as often.
type Check struct {
	// Text is TCP or a URL, and has passed Validate.
	Text     string
	Backend  Backend
	Interval time.Duration
}

// Validate says why text is no check. The error never holds a URL's password.
func Validate(text string) error {
	if text == TCP {
		return nil
	}
	u, err := url.Parse(text)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" {
		return errors.New("the check is neither tcp nor an HTTP URL, such as http://127.0.0.1:8008/primary")
	}
	if port, err := strconv.ParseUint(cmp.Or(u.Port(), "80"), 10, 16); err != nil || port == 0 {
		return fmt.Errorf("the port of %s is out of range: use 1 to 65535", u.Redacted())
	}
	return nil
}

// refusal is an answer that says no, as opposed to the lack of one.
type refusal struct{ error }

// ask returns nil if the service is fit.
func (c Check) ask(ctx context.Context) error {
	var err error
	if c.Text == TCP {
		err = c.Backend.Connect(ctx)
	} else {
		err = c.get(ctx)
	}
	if errors.Is(err, syscall.ECONNREFUSED) || errors.Is(err, fs.ErrNotExist) {
		return refusal{err}
	}
	return err
}

func (c Check) get(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, c.Text, nil)
	if err != nil {
		return err
	}
	request.Header.Set("User-Agent", "seamgate-health")
	client := http.Client{
		// With no Proxy, the environment has no say. A new connection for each check shows
		// that the server still accepts them.
		Transport: &http.Transport{
			DisableKeepAlives: true, DisableCompression: true, MaxResponseHeaderBytes: maxHeaderBytes, TLSHandshakeTimeout: c.limit(),
			// The transport would let a dial outlast its request.
			DialContext: func(_ context.Context, network, address string) (net.Conn, error) {
				return c.dial(ctx, network, address)
			},
		},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	response, err := client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	defer time.AfterFunc(bodyTime, cancel).Stop()
	_, _ = io.CopyN(io.Discard, response.Body, maxBodyBytes)
	if response.StatusCode/100 != 2 {
		return refusal{fmt.Errorf("%s answered %d", request.URL.Redacted(), response.StatusCode)}
	}
	return nil
}

// dial sends the backend's header if the URL names the backend itself.
func (c Check) dial(ctx context.Context, network, address string) (net.Conn, error) {
	to := Backend{Network: network, Address: address}
	if sameServer(address, c.Backend.Address) {
		to.Header = c.Backend.Header
	}
	return to.dial(ctx)
}

func sameServer(a, b string) bool {
	usual := func(address string) string {
		host, port, _ := net.SplitHostPort(address)
		if ip, _ := netip.ParseAddr(host); ip.IsLoopback() {
			host = "localhost"
		}
		return net.JoinHostPort(host, port)
	}
	return usual(a) == usual(b)
}
