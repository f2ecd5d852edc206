package admin

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"net/url"
	"strings"
	"syscall"

	"github.com/seamgate/seamgate/fabric/shm"
	"github.com/seamgate/seamgate/internal/rundir"
)

// maxAnswerBytes bounds what is read of an answer; a longer one is an error.
const maxAnswerBytes = 64 << 20

// ErrNoGateway matches the error of a request to a directory in which no
// gateway runs.
var ErrNoGateway = errors.New("no gateway runs")

// Remote is whichever gateway runs in Dir. Each request connects afresh, so a
// Remote outlives restarts and needs no closing.
type Remote struct {
	Dir string
}

// Status asks the gateway for its status.
func (r Remote) Status(ctx context.Context) (Status, error) {
	return request[Status](ctx, r, http.MethodGet, statusPath)
}

// StatusWithChannels asks for the channels as well.
func (r Remote) StatusWithChannels(ctx context.Context) (Status, error) {
	return request[Status](ctx, r, http.MethodGet, statusPath+"?channels")
}

func request[Result any](ctx context.Context, r Remote, method, path string) (Result, error) {
	var result Result
	req, err := http.NewRequestWithContext(ctx, method, "http://gateway"+path, nil)
	if err != nil {
		return result, err
	}
	client := http.Client{Transport: &http.Transport{DialContext: r.dial, DisableKeepAlives: true}}
	resp, err := client.Do(req)
	if err != nil {
		return result, r.explain(err)
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(io.LimitReader(resp.Body, maxAnswerBytes))
	switch {
	case err != nil:
		return result, r.explain(err)
	case resp.StatusCode == http.StatusNotFound:
		return result, fmt.Errorf("the gateway in %s is of a release that lacks this command: upgrade it", r.Dir)
	case resp.StatusCode != http.StatusOK:
		return result, errors.New(strings.TrimSpace(string(body)))
	}
	if err := json.Unmarshal(body, &result); err != nil {
		return result, fmt.Errorf("the answer from %s is not a gateway's: %w", rundir.AdminSocket(r.Dir), err)
	}
	return result, nil
}

func (r Remote) dial(ctx context.Context, _, _ string) (net.Conn, error) {
	conn, err := shm.DialSocket(ctx, rundir.AdminSocket(r.Dir))
	if err != nil {
		return nil, err
	}
	return conn, nil
}

func (r Remote) explain(err error) error {
	if wrapper, ok := errors.AsType[*url.Error](err); ok {
		err = wrapper.Err
	}
	switch {
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, syscall.ECONNREFUSED), errors.Is(err, syscall.ENOTDIR):
		return fmt.Errorf("%w in %s: start one with `seamgate run`, or name its directory with --dir", ErrNoGateway, r.Dir)
	case errors.Is(err, fs.ErrPermission):
		return fmt.Errorf("%w on %s: run this as the gateway's user or as root", fs.ErrPermission, rundir.AdminSocket(r.Dir))
	default:
		return fmt.Errorf("the gateway in %s does not answer: %w", r.Dir, err)
	}
}
