package client_test

import (
	"context"
	"fmt"
	"log"

	"github.com/seamgate/seamgate/client"
)

// A new release of a service takes over from the old one. They are usually two processes.
func ExampleClient_Serve() {
	dir, stop := startExampleGateway()
	defer stop()
	ctx := context.Background()
	start := func(release string) (*client.Client, *client.Service) {
		c, err := client.Attach(ctx, dir)
		if err != nil {
			log.Fatal(err)
		}
		s, err := c.Serve(ctx, "release", func(context.Context, []byte) ([]byte, error) {
			return []byte(release), nil
		}, client.Replace())
		if err != nil {
			log.Fatal(err)
		}
		return c, s
	}
	old, service := start("1.4")
	successor, _ := start("1.5")
	defer successor.Close()

	<-service.Done()
	fmt.Println(service.Err())
	if err := old.Shutdown(ctx); err != nil {
		log.Fatal(err)
	}
	reply, err := successor.Call(ctx, "release", nil)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%s\n", reply)
	// Output:
	// another instance has taken the name over
	// 1.5
}
