package demo

import (
	"context"
	"errors"
	"os"
	"syscall"

	"github.com/seamgate/seamgate/client"
	"github.com/seamgate/seamgate/internal/load"
)

const serviceName = "load"

// serve starts an instance of n's service. All of them count in n.service, as they
// would share a disk.
func (n *node) serve(ctx context.Context, options ...client.ServeOption) error {
	server, err := client.Attach(ctx, n.dir)
	if err != nil {
		return err
	}
	n.clients = append(n.clients, server)
	n.server = server
	_, err = server.Serve(ctx, serviceName, n.service.Handle, options...)
	return err
}

// startSenders loads the other nodes from n.
func (c *cluster) startSenders(ctx context.Context, n *node) (err error) {
	if n.sender, err = client.Attach(ctx, n.dir); err != nil {
		return err
	}
	n.clients = append(n.clients, n.sender)
	var targets []string
	for _, peer := range c.peers(n) {
		targets = append(targets, serviceName+"@"+peer.name)
	}
	if n.senders != nil {
		n.sentEarlier = append(n.sentEarlier, load.Report{Sent: n.senders.Report()})
	}
	n.senders = load.Start(c.loading, n.sender, load.Options{Name: n.name, Targets: targets, Rest: sendPause})
	return nil
}

func (n *node) upgradeService(ctx context.Context) error {
	old := n.server
	if err := n.serve(ctx, client.Replace()); err != nil {
		return err
	}
	return old.Shutdown(ctx)
}

// reboot stops and starts all that runs on n, in the order that systemd would.
// The other nodes go on calling it.
func (c *cluster) reboot(n *node) func(context.Context) error {
	return func(ctx context.Context) error {
		keepLoad := context.AfterFunc(ctx, c.abandonLoad)
		n.senders.Stop()
		keepLoad()
		if err := errors.Join(n.sender.Close(), n.server.Shutdown(ctx), n.stop(ctx, syscall.SIGTERM), os.RemoveAll(n.dir)); err != nil {
			return err
		}
		if err := c.start(ctx, n); err != nil {
			return err
		}
		if err := n.serve(ctx); err != nil {
			return err
		}
		return c.startSenders(ctx, n)
	}
}
