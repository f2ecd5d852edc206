package peers

import (
	"fmt"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/seamgate/seamgate/e2e/harness"
	"github.com/seamgate/seamgate/e2e/internal/bulk"
)

const (
	longRoundTrip = 20 * time.Millisecond
	// rampTrips is how many round trips a stream gets to reach its speed.
	rampTrips = 20
)

// startBulk starts a server of package bulk on a host, which may be nil.
func startBulk(b *testing.B, host *harness.Host, address string) {
	harness.Start(b, "bulk", host.Command(harness.Today(b).Program(b, "./e2e/internal/bulk/cmd"), "tcp", address))
	harness.Eventually(b, "the bulk server", func() error {
		conn, err := dialFrom(host, address)
		if err != nil {
			return err
		}
		return conn.Close()
	})
}

func dialFrom(host *harness.Host, address string) (conn net.Conn, err error) {
	err = host.Do(func() (err error) {
		conn, err = net.Dial("tcp", address)
		return err
	})
	return conn, err
}

// route is a forward from one gateway to a bulk server behind another.
type route struct {
	cluster   *harness.Cluster
	near, far *harness.Gateway
	front     string
}

func startRoute(b *testing.B, release release, roundTrip time.Duration) route {
	cluster, back, r := harness.NewCluster(b, "--transports", "tcp"), harness.Address(b), route{front: harness.Address(b)}
	startBulk(b, nil, back)
	r.near, r.far = cluster.Add("near", "--forward", r.front+"=bulk@far"), cluster.Add("far", "--expose", "bulk="+back)
	r.near.Build, r.far.Build = release.build, release.build
	r.cluster = cluster
	for _, g := range cluster.Gateways {
		if roundTrip > 0 {
			delay(b, g, roundTrip/2)
		}
	}
	r.near.Start()
	r.far.Start()
	cluster.WaitMembers()
	return r
}

func (r route) dial() (net.Conn, error) { return net.Dial("tcp", r.front) }

func (r route) gateways() []*harness.Process {
	return []*harness.Process{r.near.Process, r.far.Process}
}

// counted counts the bytes that a connection moves.
type counted struct {
	net.Conn
	bytes atomic.Int64
}

func (c *counted) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	c.bytes.Add(int64(n))
	return n, err
}

func (c *counted) Write(p []byte) (int, error) {
	n, err := c.Conn.Write(p)
	c.bytes.Add(int64(n))
	return n, err
}

// streamer runs one stream, which is bulk.Fetch or bulk.Store, for half of the run time. Its
// figure is in MB/s, and its operations are megabytes.
func streamer(b *testing.B, name string, servers []*harness.Process, dial func() (net.Conn, error), move func(net.Conn, int64) error, roundTrip time.Duration) contender {
	return contender{name: name, servers: servers, run: func() sample {
		raw, err := dial()
		noFault(b, err)
		conn, ended := &counted{Conn: raw}, make(chan error, 1)
		go func() { ended <- move(conn, bulk.Endless) }()
		time.Sleep(max(rampTrips*roundTrip, 50*time.Millisecond))
		before, start := conn.bytes.Load(), time.Now()
		select {
		case err := <-ended:
			b.Fatalf("%s: the stream ended: %v", name, err)
		case <-time.After(*runTime / 2):
		}
		total, took := conn.bytes.Load(), time.Since(start)
		if tcp, ok := raw.(*net.TCPConn); ok {
			_ = tcp.SetLinger(0) // what is under way must not go on into the next run
		}
		_ = raw.Close()
		if <-ended == nil {
			b.Fatalf("%s: an endless stream ended in order", name)
		}
		time.Sleep(3 * roundTrip)
		return sample{figure: float64(total-before) / 1e6 / took.Seconds(), operations: float64(total) / 1e6}
	}}
}

// crowd opens connections that make one request each and fall idle. One in fifty was busy first.
func (r route) crowd(b *testing.B, count int) {
	const workers = 200
	conns, errs := make([]net.Conn, count), make([]error, workers)
	b.Cleanup(func() {
		for _, conn := range conns {
			if tcp, ok := conn.(*net.TCPConn); ok {
				_, _ = tcp.SetLinger(0), tcp.Close()
			}
		}
	})
	var running sync.WaitGroup
	for w := range workers {
		running.Go(func() {
			for i := w * count / workers; i < (w+1)*count/workers && errs[w] == nil; i++ {
				sizeBytes := int64(100)
				if i%50 == 0 {
					sizeBytes = 256 << 10
				}
				if conns[i], errs[w] = r.dial(); errs[w] == nil {
					_ = conns[i].SetDeadline(time.Now().Add(harness.Patience))
					errs[w] = bulk.Fetch(conns[i], sizeBytes)
				}
			}
		})
	}
	running.Wait()
	for _, err := range errs {
		noFault(b, err)
	}
}

func BenchmarkBesideIdleConnections(b *testing.B) {
	for _, roundTrip := range []time.Duration{0, longRoundTrip} {
		for _, row := range []struct {
			name string
			r    release
			idle int
			// fromOld has the idle connections come from a third gateway, of the last release.
			fromOld bool
		}{
			{"4000", today(b), 4000, false}, {"20000", today(b), 20000, false},
			{"4000-from-last-release", today(b), 4000, true}, {"4000-on-last-release", lastRelease(b), 4000, false},
		} {
			b.Run(fmt.Sprint(roundTrip, "/", row.name), func(b *testing.B) {
				count := harness.MostConnections(b, row.idle)
				crowded, alone := startRoute(b, row.r, roundTrip), startRoute(b, row.r, roundTrip)
				source, title := crowded, "idle connections"
				if row.fromOld {
					source.front, title = harness.Address(b), "idle connections from "+lastRelease(b).name
					lastRelease(b).start(crowded.cluster, "old", "--forward", source.front+"=bulk@far").WaitMembers(crowded.far)
				}
				source.crowd(b, count)
				race(b, fmt.Sprintf("%s: a forwarded stream beside %d %s, with %v added to the round trip", row.r.name, count, title, roundTrip), "MB/s",
					streamer(b, "beside them", crowded.gateways(), crowded.dial, bulk.Fetch, roundTrip),
					streamer(b, "alone", alone.gateways(), alone.dial, bulk.Fetch, roundTrip))
				fmt.Printf("the gateways of the first held up to %d and %d MiB\n", crowded.near.PeakResidentBytes()>>20, crowded.far.PeakResidentBytes()>>20)
			})
		}
	}
}

func BenchmarkLongPath(b *testing.B) {
	for _, r := range []release{today(b), lastRelease(b)} {
		b.Run(r.name, func(b *testing.B) {
			path := startRoute(b, r, longRoundTrip)
			ln, err := path.far.Attach().Listen("library")
			noFault(b, err)
			go func() { _ = bulk.Serve(ln) }()
			caller := path.near.Attach()
			dial := func() (net.Conn, error) { return caller.Dial(harness.Context(b), "library@far") }
			race(b, fmt.Sprintf("%s: one stream with %v added to the round trip", r.name, longRoundTrip), "MB/s",
				streamer(b, "forwarded", path.gateways(), path.dial, bulk.Fetch, longRoundTrip),
				streamer(b, "library", path.gateways(), dial, bulk.Fetch, longRoundTrip))
		})
	}
}

func BenchmarkFortiethPeer(b *testing.B) {
	const peers = 40
	for _, row := range []struct {
		r         release
		transport string
	}{{today(b), "tcp"}, {lastRelease(b), "tcp"}, {today(b), "shm"}} {
		r := row.r
		b.Run(row.transport+"/"+r.name, func(b *testing.B) {
			cluster, back := harness.NewCluster(b, "--transports", row.transport), harness.Address(b)
			cluster.UseKey()
			startBulk(b, nil, back)
			routes, hub := make([]route, peers), cluster.Add("hub")
			for i := range routes {
				node := fmt.Sprint("peer", i+1)
				routes[i] = route{near: hub, far: cluster.Add(node, "--expose", "bulk="+back), front: harness.Address(b)}
				routes[i].far.Seeds = []string{hub.Listen}
				hub.Flags = append(hub.Flags, "--forward", routes[i].front+"=bulk@"+node)
			}
			hub.Build, hub.Seeds = r.build, []string{}
			hub.Start()
			for _, path := range routes {
				path.far.Build = r.build
				path.far.Start()
				hub.WaitMembers(path.far)
				conn, err := path.dial()
				noFault(b, err)
				noFault(b, bulk.Fetch(conn, 1<<20))
				noFault(b, bulk.Store(conn, 1<<20))
				noFault(b, conn.Close())
			}
			first, last := routes[0], routes[peers-1]
			for _, way := range []struct {
				name string
				move func(net.Conn, int64) error
			}{{"to", bulk.Store}, {"from", bulk.Fetch}} {
				race(b, fmt.Sprintf("%s: a forwarded stream %s a gateway's peer, over %s with a cluster key", r.name, way.name, row.transport), "MB/s",
					streamer(b, "the 40th", last.gateways(), last.dial, way.move, 0), streamer(b, "the first", first.gateways(), first.dial, way.move, 0))
			}
		})
	}
}

func BenchmarkSmallBesideBulk(b *testing.B) {
	harness.Require(b, "tc")
	const front, port = "127.0.0.1:9000", "9000"
	// Each contender has two hosts of its own. With no release, it has no gateways.
	on := func(name string, r *release) contender {
		network := harness.NewNetwork(b)
		here, there := network.AddHost(), network.AddHost()
		address := net.JoinHostPort(there.IP, port)
		startBulk(b, there, address)
		c := contender{name: name}
		if r != nil {
			cluster := harness.NewCluster(b, "--transports", "tcp")
			cluster.UseKey()
			near, far := cluster.Add("near", "--forward", front+"=bulk@far"), cluster.Add("far", "--expose", "bulk="+address)
			near.MoveTo(here)
			far.MoveTo(there)
			near.Build, far.Build = r.build, r.build
			near.Start()
			far.Start()
			cluster.WaitMembers()
			address, c.servers = front, []*harness.Process{near.Process, far.Process}
		}
		harness.Output(b, here.Command("tc", "qdisc", "add", "dev", "eth0", "root", "tbf", "rate", "20mbit", "burst", "64k", "latency", "20ms"))
		dial := func() net.Conn {
			conn, err := dialFrom(here, address)
			noFault(b, err)
			b.Cleanup(func() { _ = conn.Close() })
			return conn
		}
		flood, small := dial(), dial()
		go func() { _ = bulk.Store(flood, bulk.Endless) }()
		var rates []float64
		b.Cleanup(func() {
			if len(rates) > 0 {
				fmt.Printf("%s: the link carried %.1f Mbit/s\n", name, median(rates))
			}
		})
		c.run = func() sample {
			var times []float64
			before, begin := sentBytes(b, here), time.Now()
			for ; time.Since(begin) < *runTime; time.Sleep(10 * time.Millisecond) {
				start := time.Now()
				noFault(b, bulk.Fetch(small, 1))
				times = append(times, time.Since(start).Seconds()*1000)
			}
			rates = append(rates, (sentBytes(b, here)-before)*8/1e6/time.Since(begin).Seconds())
			return sample{figure: median(times), operations: float64(len(times))}
		}
		return c
	}
	now, last := today(b), lastRelease(b)
	contenders := []contender{on(now.name, &now), on(last.name, &last), on("no gateways", nil)}
	time.Sleep(2 * time.Second) // for congestion control to find the rate
	race(b, "a small request beside a bulk stream, on a link of 20 Mbit/s with TLS", "ms", contenders...)
}

// sentBytes returns what has passed the queueing discipline of a host's cable.
func sentBytes(b *testing.B, host *harness.Host) float64 {
	_, rest, _ := strings.Cut(harness.Output(b, host.Command("tc", "-s", "qdisc", "show", "dev", "eth0")), "Sent ")
	count, _, _ := strings.Cut(rest, " ")
	return number(b, count)
}
