package client_test

import (
	"context"
	"log"
	"os"

	"go.uber.org/zap"

	"github.com/seamgate/seamgate/client"
	"github.com/seamgate/seamgate/gateway"
)

// startExampleGateway runs node a in this process. An example has no testing.T
// to give to testbed.
func startExampleGateway() (dir string, stop func()) {
	dir, err := os.MkdirTemp("", "sg")
	if err != nil {
		log.Fatal(err)
	}
	config := gateway.DefaultConfig()
	config.Name, config.Dir, config.Listen = "a", dir, "127.0.0.1:0"
	g, err := gateway.Start(config, zap.NewNop())
	if err != nil {
		log.Fatal(err)
	}
	return dir, func() { _, _ = g.Close(), os.RemoveAll(dir) }
}

func attachExampleClient() (c *client.Client, stop func()) {
	dir, stopGateway := startExampleGateway()
	c, err := client.Attach(context.Background(), dir)
	if err != nil {
		log.Fatal(err)
	}
	return c, func() {
		_ = c.Close()
		stopGateway()
	}
}
