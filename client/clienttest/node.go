package clienttest

import (
	"path/filepath"
	"slices"
	"strconv"
	"testing"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/seamgate/seamgate/fabric"
	"github.com/seamgate/seamgate/gateway"
	"github.com/seamgate/seamgate/internal/admin"
)

// logLines is how much of a node's log a failed test prints.
const logLines = 40

type node struct {
	config gateway.Config
	log    *zap.Logger
	logged *observer.ObservedLogs

	// These describe the running gateway, which is nil while there is none.
	gateway       *gateway.Gateway
	boot, address string
}

func newNode(name, root string, index int, keyFile string) *node {
	core, logged := observer.New(zap.InfoLevel)
	n := &node{config: gateway.DefaultConfig(), log: zap.New(core), logged: logged}
	n.config.Name, n.config.Dir, n.config.KeyFile = name, filepath.Join(root, strconv.Itoa(index)), keyFile
	// Each start takes a new port, since another test may have taken the last one.
	n.config.Listen, n.config.Transports = "127.0.0.1:0", []fabric.Transport{fabric.TCP}
	return n
}

func (n *node) start(seeds []*node) (err error) {
	config := n.config
	for _, seed := range seeds {
		config.Join = append(config.Join, seed.address)
	}
	if n.gateway, err = gateway.Start(config, n.log); err != nil {
		return err
	}
	status := n.gateway.Status()
	n.boot, n.address = status.Boot, status.Listen
	return nil
}

// forgetSeeds keeps the gateway from dialling a port that has gone to somebody else.
func (n *node) forgetSeeds() error {
	_, err := n.gateway.Reconfigure(n.config)
	return err
}

func (n *node) stop() error {
	running := n.gateway
	if running == nil {
		return nil
	}
	n.gateway = nil
	return running.Close()
}

func (n *node) knows(other *node) bool {
	return slices.ContainsFunc(n.gateway.Status().Members, func(m admin.Member) bool { return m.Boot == other.boot && m.State == admin.Alive })
}

func (n *node) printLog(t testing.TB) {
	all := n.logged.All()
	for _, entry := range all[max(len(all)-logLines, 0):] {
		t.Log("gateway", n.config.Name, entry.Time.Format(time.StampMilli), entry.Message, entry.ContextMap())
	}
}
