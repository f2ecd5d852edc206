package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/seamgate/seamgate/e2e/harness"
)

var (
	etcdDisconnects = regexp.MustCompile(`(?m)^etcd_network_disconnected_peers_total.*$`)
	etcdActivePeers = regexp.MustCompile(`(?m)^etcd_network_active_peers.* 1$`)
)

// etcdCluster has a member beside each gateway. The members share one loopback,
// so each peer URL can be a forward of only one gateway: the next in the ring.
type etcdCluster struct {
	t          *testing.T
	members    []etcdMember
	http       *http.Client
	settled    []string
	stopWrites func() (int, error)
}

type etcdMember struct{ name, clientURL, listenPeerURL, peerURL string }

func newEtcdCluster(t *testing.T, gateways []*harness.Gateway) *etcdCluster {
	c := &etcdCluster{t: t, http: &http.Client{Transport: new(http.Transport), Timeout: harness.Patience}}
	t.Cleanup(c.http.CloseIdleConnections)
	for i, g := range gateways {
		peer := harness.Address(t)
		forwarded := carryService(t, "etcd", peer, g, gateways[(i+1)%len(gateways)])
		c.members = append(c.members, etcdMember{g.Node, "http://" + harness.Address(t), "http://" + peer, "http://" + forwarded})
	}
	return c
}

func (c *etcdCluster) name() string { return "etcd" }

func (c *etcdCluster) start() {
	var all []string
	for _, m := range c.members {
		all = append(all, m.name+"="+m.peerURL)
	}
	for _, m := range c.members {
		harness.Start(c.t, "etcd-"+m.name, exec.Command("etcd", "--name", m.name, "--data-dir", harness.Dir(c.t),
			"--listen-client-urls", m.clientURL, "--advertise-client-urls", m.clientURL,
			"--listen-peer-urls", m.listenPeerURL, "--initial-advertise-peer-urls", m.peerURL, "--initial-cluster", strings.Join(all, ","),
			// A busy machine must not cause elections.
			"--election-timeout", "5000", "--unsafe-no-fsync"))
	}
}

// ask gets path from a member, or posts body to it.
func (c *etcdCluster) ask(m etcdMember, path string, body []byte) ([]byte, error) {
	method := http.MethodGet
	if body != nil {
		method = http.MethodPost
	}
	request, err := http.NewRequestWithContext(c.t.Context(), method, m.clientURL+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	response, err := c.http.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("member %s answers %s with %s", m.name, path, answer)
	}
	return answer, err
}

// Keys and values are base64, in which any four letters are a key.
func (c *etcdCluster) put(m etcdMember) error {
	_, err := c.ask(m, "/v3/kv/put", fmt.Appendf(nil, `{"key": "load", "value": %q}`, strings.Repeat("data", 512)))
	return err
}

// version counts the puts that the member has applied. It asks no other member.
func (c *etcdCluster) version(m etcdMember) int64 {
	c.t.Helper()
	answer, err := c.ask(m, "/v3/kv/range", []byte(`{"key": "load", "serializable": true, "keys_only": true}`))
	noError(c.t, err)
	var found struct {
		KVs [1]struct {
			Version int64 `json:"version,string"`
		} `json:"kvs"`
	}
	noError(c.t, json.Unmarshal(answer, &found))
	return found.KVs[0].Version
}

func (c *etcdCluster) metrics(m etcdMember, pattern *regexp.Regexp) []string {
	c.t.Helper()
	text, err := c.ask(m, "/metrics", nil)
	noError(c.t, err)
	return pattern.FindAllString(string(text), -1)
}

func (c *etcdCluster) disconnects() (lines []string) {
	for _, m := range c.members {
		lines = append(lines, c.metrics(m, etcdDisconnects)...)
	}
	return lines
}

func (c *etcdCluster) settle() {
	for _, m := range c.members {
		harness.Eventually(c.t, "etcd member "+m.name+" to have its peers and a leader", func() error {
			if _, err := c.ask(m, "/v3/kv/range", []byte(`{"key": "load"}`)); err != nil {
				return err
			}
			if active := c.metrics(m, etcdActivePeers); len(active) != len(c.members)-1 {
				return fmt.Errorf("it has %q", active)
			}
			return nil
		})
	}
	c.settled = c.disconnects()
	c.stopWrites = keepDoing(c.t, 10*time.Millisecond, func(n int) error { return c.put(c.members[n%len(c.members)]) })
}

// done counts the puts that every member has.
func (c *etcdCluster) done() int64 {
	var versions []int64
	for _, m := range c.members {
		versions = append(versions, c.version(m))
	}
	return slices.Min(versions)
}

func (c *etcdCluster) cut() error {
	if now := c.disconnects(); !slices.Equal(now, c.settled) {
		return fmt.Errorf("the members had %q and have %q", c.settled, now)
	}
	return nil
}

func (c *etcdCluster) finish() {
	puts, err := c.stopWrites()
	noError(c.t, err)
	for _, m := range c.members {
		harness.Eventually(c.t, "etcd member "+m.name+" to have each put once", func() error {
			if got := c.version(m); got != int64(puts) {
				return fmt.Errorf("it has %d of %d", got, puts)
			}
			return nil
		})
	}
	noError(c.t, c.cut())
	c.t.Logf("etcd committed %d puts, with the disconnects %q throughout", puts, c.settled)
}
