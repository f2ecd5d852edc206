package client_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/seamgate/seamgate/client"
)

// A new release takes over from the one that runs. Its caller does not retry.
func ExampleReplace() {
	dir, stop := startExampleGateway()
	defer stop()
	ctx := context.Background()
	attach := func() *client.Client {
		c, err := client.Attach(ctx, dir)
		if err != nil {
			log.Fatal(err)
		}
		return c
	}
	serve := func(c *client.Client, release string) *client.Service {
		s, err := c.Serve(ctx, "store", func(context.Context, []byte) ([]byte, error) { return []byte(release), nil }, client.Replace())
		if err != nil {
			log.Fatal(err)
		}
		return s
	}
	caller, old, next := attach(), attach(), attach()
	defer caller.Close()
	defer next.Close()

	running := serve(old, "1.4")
	reply, err := caller.Call(ctx, "store", nil)
	fmt.Println(string(reply), err)

	serve(next, "1.5")
	<-running.Done()
	fmt.Println(errors.Is(running.Err(), client.ErrReplaced), old.Shutdown(ctx))

	reply, err = caller.Call(ctx, "store", nil)
	fmt.Println(string(reply), err)
	// Output:
	// 1.4 <nil>
	// true <nil>
	// 1.5 <nil>
}

// A code lets a program tell a service's errors apart.
func ExampleErrorf() {
	c, stop := attachExampleClient()
	defer stop()
	const noSuchBlock = 2
	err := c.Handle("blocks", func(ctx context.Context, msg []byte) ([]byte, error) {
		return nil, client.Errorf(noSuchBlock, "no block %s, for trace %s", msg, client.MetadataOf(ctx)["trace"])
	})
	if err != nil {
		log.Fatal(err)
	}

	_, err = c.Call(client.WithMetadata(context.Background(), "trace", "4bf9"), "blocks", []byte("7"))
	if remote, ok := errors.AsType[*client.RemoteError](err); ok && remote.Code == noSuchBlock {
		fmt.Println(remote.Message)
	}
	// Output: no block 7, for trace 4bf9
}
