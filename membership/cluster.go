package membership

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net/netip"
	"sync"

	"github.com/hashicorp/memberlist"
	"go.uber.org/zap"

	"github.com/seamgate/seamgate/internal/ident"
)

// ErrStopped is the answer to an Update after Leave or Stop.
var ErrStopped = errors.New("gossip has stopped")

// Cluster is one boot's part in gossip. Its methods are safe for concurrent use.
type Cluster struct {
	node    string
	boot    ident.ID
	name    string
	address netip.AddrPort
	screen  func(ctx context.Context, address string) error
	tuning  tuning
	log     *zap.Logger

	// running ends at Stop. seeking ends at Leave too, and with it all joining.
	running, seeking       context.Context
	endRunning, endSeeking context.CancelFunc

	list      *memberlist.Memberlist
	transport *transport
	keys      *keyring
	events    *eventQueue
	roster    roster
	self      published
	seeds     seedSet
	lost      lostSet
	pending   introductions
	repairs   repairBudget
	stalls    stallWatch
	held      heldDeaths

	passenger  Passenger
	broadcasts memberlist.TransmitLimitedQueue

	joined chan struct{}

	// ending orders Update, Leave and Stop around calls that memberlist
	// forbids after its own Leave and Shutdown.
	ending    sync.Mutex
	leaveOnce sync.Once
}

// Start begins to gossip and to join the seeds. It does not wait for them.
func Start(config Config) (*Cluster, error) { return start(config, defaultTuning()) }

func start(config Config, tune tuning) (*Cluster, error) {
	c, err := newCluster(config, tune)
	if err != nil {
		return nil, fmt.Errorf("cannot start gossip: %w", err)
	}
	c.running, c.endRunning = context.WithCancel(context.Background())
	c.seeking, c.endSeeking = context.WithCancel(c.running)
	chatter := newLimitedLog(c.running, c.log)
	c.transport = newTransport(c.running, config, c.address, c.keys, tune, chatter)
	c.transport.hungUp = c.repair

	if c.list, err = memberlist.Create(c.listConfig(config.Cluster, chatter)); err != nil {
		c.endRunning()
		return nil, fmt.Errorf("cannot start gossip: %w", err)
	}
	c.transport.startReading(c.heard)
	go c.events.deliver(c.running, config.OnEvent)

	firstPasses := c.replaceSeeds(config.Seeds)
	go func() {
		for _, over := range firstPasses {
			<-over
		}
		c.events.awaitDelivery(c.running)
		close(c.joined)
	}()
	return c, nil
}

func newCluster(config Config, tune tuning) (*Cluster, error) {
	self := config.Self
	if err := errors.Join(ident.CheckName("cluster", config.Cluster), ident.CheckName("node", self.Node)); err != nil {
		return nil, err
	}
	if self.Boot.IsZero() || config.Packets == nil {
		return nil, errors.New("a boot id and a UDP socket are needed")
	}
	address, err := parseAddress(self.Address)
	if err != nil {
		return nil, fmt.Errorf("%w: set --advertise", err)
	}
	keys, err := newKeyring(config.Cluster, config.Keys)
	if err != nil {
		return nil, err
	}
	c := &Cluster{
		node: self.Node, boot: self.Boot, name: self.gossipName(), address: address,
		screen: config.Screen, passenger: config.Passenger, tuning: tune, log: config.Log,
		keys: keys, events: newEventQueue(), joined: make(chan struct{}),
	}
	if c.log == nil {
		c.log = zap.NewNop()
	}
	c.roster.init()
	c.broadcasts.RetransmitMult, c.broadcasts.NumNodes = broadcastRepeats, func() int { return c.roster.size() + 1 }
	c.lost.byNode = map[string]*lostMember{}
	c.pending.init()
	c.repairs.period = tune.repair
	c.stalls.longestGap = tune.gossip + tune.probe
	c.held.byName = map[string]context.CancelFunc{}
	meta, err := c.encodeSelf(self)
	c.self.offer(meta)
	return c, err
}

func (c *Cluster) listConfig(cluster string, chatter *limitedLog) *memberlist.Config {
	config := memberlist.DefaultLANConfig()
	config.Name = c.name
	config.Label = cluster
	config.Transport = c.transport
	config.Keyring = c.keys.ring
	config.Logger = log.New(chatter, "", 0)

	// The DelegateProtocol fields stay zero: wire ranges that do not overlap
	// must still gossip, or nobody could be told why they cannot link.
	d := delegate{c}
	config.Delegate, config.Events, config.Alive, config.Merge = d, d, d, d
	config.DisableTcpPingsForNode = func(string) bool { return c.running.Err() != nil }

	// LZW costs tens of KiB of tables for each packet, and saves little on ids.
	config.EnableCompression = false
	config.TCPTimeout = c.tuning.step
	config.ProbeInterval = c.tuning.probe
	config.ProbeTimeout = c.tuning.probe / 2
	config.GossipInterval = c.tuning.gossip
	config.PushPullInterval = c.tuning.pushPull
	config.GossipToTheDeadTime = c.tuning.remember
	return config
}

// Joined is closed when each seed given to Start has been tried once and
// OnEvent has heard of the members that this found, or soon after Stop.
func (c *Cluster) Joined() <-chan struct{} { return c.joined }

// SetKeys replaces the keys, as in Config.Keys. On an error nothing changes.
func (c *Cluster) SetKeys(keys [][]byte) error { return c.keys.set(keys) }

// Stop ends gossip at once and tells nobody. When it returns, nothing reads or
// writes the UDP socket, which has no deadline. It does not wait for OnEvent or
// Screen, so a last call of each may still be under way.
func (c *Cluster) Stop() {
	c.endRunning()
	c.ending.Lock()
	defer c.ending.Unlock()
	_ = c.list.Shutdown() // always nil, and safe to repeat
}
