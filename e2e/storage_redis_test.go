package e2e

import (
	"fmt"
	"io"
	"net"
	"os/exec"
	"regexp"
	"strconv"
	"testing"
	"time"

	"github.com/seamgate/seamgate/e2e/harness"
)

var (
	redisSyncCounts = regexp.MustCompile(`sync_(full|partial_ok):\d+`)
	redisClientID   = regexp.MustCompile(`(?m)^id=\d+`)
)

// redisPair is a primary under writes, and a replica that follows it through
// the gateways.
type redisPair struct {
	t                                         *testing.T
	primaryAddress, replicaAddress, forwarded string
	primary, replica                          *redisConn
	settled                                   string
	stopWrites                                func() (int, error)
}

func newRedisPair(t *testing.T, primary, replica *harness.Gateway) *redisPair {
	p := &redisPair{t: t, primaryAddress: harness.Address(t), replicaAddress: harness.Address(t)}
	p.forwarded = carryService(t, "redis", p.primaryAddress, primary, replica)
	return p
}

func (p *redisPair) name() string { return "Redis" }

func (p *redisPair) start() {
	serve := func(role, address string, flags ...string) *redisConn {
		harness.Start(p.t, "redis-"+role, exec.Command("redis-server",
			append([]string{"--bind", "127.0.0.1", "--port", portOf(address), "--save", "", "--dir", harness.Dir(p.t)}, flags...)...))
		harness.WaitListening(p.t, address)
		return dialRedis(p.t, address)
	}
	p.primary = serve("primary", p.primaryAddress, "--repl-diskless-sync", "no")
	p.replica = serve("replica", p.replicaAddress, "--replicaof", "127.0.0.1", portOf(p.forwarded))
}

func askRedis(c *redisConn, words ...string) string {
	c.t.Helper()
	var command [][]byte
	for _, word := range words {
		command = append(command, []byte(word))
	}
	return string(c.do(command...))
}

func redisRecord(n int) string { return fmt.Sprintf("%0200d", n) }

func (p *redisPair) settle() {
	harness.Eventually(p.t, "the replica to follow", func() error {
		return harness.Mentions(askRedis(p.replica, "INFO", "replication"), "master_link_status:up")
	})
	askRedis(p.primary, "SET", "journal", "")
	harness.Eventually(p.t, "the first write to reach the replica", func() error {
		return harness.Mentions(askRedis(p.replica, "EXISTS", "journal"), "1")
	})
	p.settled = p.connection()

	writer, err := net.Dial("tcp", p.primaryAddress)
	noError(p.t, err)
	p.t.Cleanup(func() { _ = writer.Close() })
	go io.Copy(io.Discard, writer) //nolint:errcheck // finish checks what the writes did.
	p.stopWrites = keepDoing(p.t, 2*time.Millisecond, func(n int) error {
		_, err := fmt.Fprintf(writer, "APPEND journal %s\r\n", redisRecord(n))
		return err
	})
}

// connection is what the primary knows of the replica's connections so far.
func (p *redisPair) connection() string {
	counts := redisSyncCounts.FindAllString(askRedis(p.primary, "INFO", "stats"), -1)
	return fmt.Sprint(counts, redisClientID.FindAllString(askRedis(p.primary, "CLIENT", "LIST", "TYPE", "replica"), -1))
}

// done counts the bytes that have reached the replica.
func (p *redisPair) done() int64 {
	sizeBytes, err := strconv.ParseInt(askRedis(p.replica, "STRLEN", "journal"), 10, 64)
	noError(p.t, err)
	return sizeBytes
}

func (p *redisPair) cut() error {
	if now := p.connection(); now != p.settled {
		return fmt.Errorf("the primary had %s and has %s", p.settled, now)
	}
	return nil
}

func (p *redisPair) finish() {
	writes, err := p.stopWrites()
	noError(p.t, err)
	var want []byte
	for n := range writes {
		want = append(want, redisRecord(n)...)
	}
	harness.Eventually(p.t, "the replica to catch up", func() error {
		if got := p.done(); got < int64(len(want)) {
			return fmt.Errorf("it has %d bytes of %d", got, len(want))
		}
		return nil
	})
	wantSameBytes(p.t, "the replica's journal", []byte(askRedis(p.replica, "GET", "journal")), want)
	noError(p.t, p.cut())
	p.t.Logf("Redis replicated %d writes, with %s throughout", writes, p.settled)
}
