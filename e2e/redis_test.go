package e2e

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"os/exec"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/seamgate/seamgate/e2e/harness"
)

const largestValueBytes = 32 << 20

var redisValueSizesBytes = []int{0, 1, 8<<10 - 1, 8<<10 + 1, 1 << 20, largestValueBytes}

func TestLong_RedisWorksAcrossWireVersions(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ transport, nearWire, farWire string }{{"tcp", "1-2", "1"}, {"shm", "1", "1-2"}} {
		t.Run(c.transport, func(t *testing.T) {
			t.Parallel()
			r := newRedisRig(t, c.transport, c.nearWire, c.farWire)
			r.start()
			r.benchmark()
			r.near.WaitLink(r.far, c.transport, 1)
			for _, sizeBytes := range redisValueSizesBytes {
				r.set(sizeBytes)
				r.get(sizeBytes)
			}
			r.near.WaitLink(r.far, c.transport, 1)
		})
	}
}

func TestLong_RedisDataIsIdenticalWhenTheLinkIsCutInMidTransfer(t *testing.T) {
	t.Parallel()
	r := newRedisRig(t, "tcp", "1", "1-2")
	proxies := []*harness.Proxy{r.near.Proxy(), r.far.Proxy()}
	r.start()
	connection := r.forwarded.do([]byte("CLIENT"), []byte("ID"))

	cuts := func() int { return proxies[0].Cuts() + proxies[1].Cuts() }
	// No link carries more than this, and it ends inside a frame.
	const linkBytes = 5<<20 + 4099
	for _, p := range proxies {
		p.CutAfter(linkBytes)
	}
	for _, step := range []struct {
		name string
		run  func()
	}{
		{"SET", func() { r.set(largestValueBytes) }},
		{"GET", func() { r.get(largestValueBytes) }},
		{"redis-benchmark", r.benchmark},
	} {
		before := cuts()
		step.run()
		if got, want := cuts()-before, largestValueBytes/linkBytes; got < want {
			t.Fatalf("the link was cut %d times during %s, want at least %d", got, step.name, want)
		}
	}
	wantSameBytes(t, "the connection's id at the server", r.forwarded.do([]byte("CLIENT"), []byte("ID")), connection)
	t.Logf("the link was cut %d times", cuts())
}

// redisRig is a server behind --expose on far, reached by --forward on near.
type redisRig struct {
	t                 *testing.T
	near, far         *harness.Gateway
	forward           string
	direct, forwarded *redisConn
}

func newRedisRig(t *testing.T, transport, nearWire, farWire string) *redisRig {
	t.Helper()
	harness.Require(t, "redis-server", "redis-benchmark")
	server := harness.Address(t)
	host, port, _ := net.SplitHostPort(server)
	harness.Start(t, "redis", exec.Command("redis-server", "--bind", host, "--port", port, "--save", "", "--dir", harness.Dir(t)))
	harness.WaitListening(t, server)

	r := &redisRig{t: t, forward: harness.Address(t), direct: dialRedis(t, server)}
	cluster := clusterOver(t, transport)
	r.near = cluster.Add("near", "--wire", nearWire, "--forward", r.forward+"=redis@far")
	r.far = cluster.Add("far", "--wire", farWire, "--expose", "redis="+server)
	return r
}

func (r *redisRig) start() {
	r.t.Helper()
	r.far.Start()
	r.near.Start()
	r.near.WaitMembers(r.far)
	r.forwarded = dialRedis(r.t, r.forward)
}

// set and get cross the gateways in one direction each, so that a fault of the
// one cannot undo a fault of the other.
func (r *redisRig) set(sizeBytes int) {
	r.t.Helper()
	key, value := []byte("up"), noise(1, sizeBytes)
	r.forwarded.do([]byte("SET"), key, value)
	wantSameBytes(r.t, "the value that the server holds", r.direct.do([]byte("GET"), key), value)
}

func (r *redisRig) get(sizeBytes int) {
	r.t.Helper()
	key, value := []byte("down"), noise(2, sizeBytes)
	r.direct.do([]byte("SET"), key, value)
	wantSameBytes(r.t, "the value read through the gateways", r.forwarded.do([]byte("GET"), key), value)
}

func (r *redisRig) benchmark() {
	r.t.Helper()
	const requests = "500"
	host, port, _ := net.SplitHostPort(r.forward)
	run := func(args ...string) {
		r.t.Helper()
		harness.Output(r.t, exec.Command("redis-benchmark", append([]string{"-h", host, "-p", port, "-q"}, args...)...))
	}
	run("-t", "set,get,incr", "-n", requests, "-c", "20", "-d", "4096")
	wantSameBytes(r.t, "the count of increments", r.direct.do([]byte("GET"), []byte("counter:__rand_int__")), []byte(requests))
	run("-t", "set", "-n", "1", "-c", "1", "-d", strconv.Itoa(largestValueBytes))
	wantSameBytes(r.t, "the length of the large value", r.direct.do([]byte("STRLEN"), []byte("key:__rand_int__")), []byte(strconv.Itoa(largestValueBytes)))
}

// redisConn is one connection. Unlike a client library, it never reconnects.
type redisConn struct {
	t    *testing.T
	conn net.Conn
	in   *bufio.Reader
}

func dialRedis(t *testing.T, address string) *redisConn {
	t.Helper()
	conn, err := net.Dial("tcp", address)
	noError(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	return &redisConn{t: t, conn: conn, in: bufio.NewReader(conn)}
}

// do runs a command whose reply is a string or a number.
func (c *redisConn) do(words ...[]byte) []byte {
	c.t.Helper()
	noError(c.t, c.conn.SetDeadline(time.Now().Add(harness.Patience)))
	request := net.Buffers{fmt.Appendf(nil, "*%d\r\n", len(words))}
	for _, word := range words {
		request = append(request, fmt.Appendf(nil, "$%d\r\n", len(word)), word, []byte("\r\n"))
	}
	_, err := request.WriteTo(c.conn)
	noError(c.t, err)

	line, err := c.in.ReadString('\n')
	noError(c.t, err)
	kind, text := line[0], strings.TrimSpace(line[1:])
	if kind == '+' || kind == ':' {
		return []byte(text)
	}
	sizeBytes, err := strconv.Atoi(text)
	if kind != '$' || err != nil || sizeBytes < 0 {
		c.t.Fatalf("%s was answered with %q", words[0], line)
	}
	value := make([]byte, sizeBytes+len("\r\n"))
	_, err = io.ReadFull(c.in, value)
	noError(c.t, err)
	return value[:sizeBytes]
}
