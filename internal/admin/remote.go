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

// ErrTooOld matches the error of a request that the gateway does not know.
var ErrTooOld = errors.New("of a release that lacks this command")

// Remote is whichever gateway runs in Dir. Each request connects afresh, so a
// Remote outlives restarts and needs no closing. With no Dir, each looks for it afresh too.
type Remote struct {
	Dir string
}

// Status asks the gateway for its status.
func (r Remote) Status(ctx context.Context) (Status, error) {
	return r.status(ctx, statusPath)
}

// StatusWithChannels asks for the channels as well.
func (r Remote) StatusWithChannels(ctx context.Context) (Status, error) {
	return r.status(ctx, statusPath+"?channels")
}

func (r Remote) status(ctx context.Context, path string) (Status, error) {
	answer, err := request[struct {
		Status
		Draining *bool `json:"draining"`
	}](ctx, r, http.MethodGet, path)
	s := answer.Status
	if err != nil {
		return s, err
	}
	if answer.Draining != nil {
		s.Draining = *answer.Draining
		return s, nil
	}
	// The gateway is from before these fields, whose zero values would be taken for answers.
	s.Warnings = append(s.Warnings, fmt.Sprintf(
		"process %d, of release %s, is too old to report its allow rules, changes that wait, and times of failures: upgrade it to see them", s.PID, s.Release))
	drain, err := r.Draining(ctx)
	if errors.Is(err, ErrTooOld) {
		err = nil // it cannot drain at all
	}
	s.Draining = drain.Draining
	return s, err
}

func request[Result any](ctx context.Context, r Remote, method, path string) (Result, error) {
	if r.Dir == "" {
		r.Dir = rundir.Find()
	}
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
		return result, fmt.Errorf("the gateway in %s is %w: upgrade it", r.Dir, ErrTooOld)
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
		if r.Dir == rundir.Default() && rundir.SystemIsElsewhere(r.Dir) {
			return fmt.Errorf("%w in %s: for the one of %s, run this as its user or as root; or start one with `seamgate run`, or name its directory with --dir",
				ErrNoGateway, r.Dir, rundir.System)
		}
		return fmt.Errorf("%w in %s: start one with `seamgate run`, or name its directory with --dir", ErrNoGateway, r.Dir)
	case errors.Is(err, fs.ErrPermission):
		return fmt.Errorf("%w on %s: run this as the gateway's user or as root", fs.ErrPermission, rundir.AdminSocket(r.Dir))
	default:
		return fmt.Errorf("the gateway in %s does not answer: %w", r.Dir, err)
	}
}
