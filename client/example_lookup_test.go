package client_test

import (
	"context"
	"fmt"
	"log"

	"github.com/seamgate/seamgate/client"
)

// A coordinator learns of a replica as it comes and goes.
func ExampleClient_Watch() {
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
	coordinator, replica := attach(), attach()
	defer coordinator.Close()

	changes, err := coordinator.Watch(ctx, "blocks")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(len(<-changes), "replicas")

	if err := replica.Handle("blocks", func(context.Context, []byte) ([]byte, error) { return nil, nil }); err != nil {
		log.Fatal(err)
	}
	fmt.Println((<-changes)[0].State)

	if err := replica.Shutdown(ctx); err != nil {
		log.Fatal(err)
	}
	fmt.Println((<-changes)[0].State)
	// Output:
	// 0 replicas
	// fit
	// absent
}
