// Command stall attaches a service that prints each request and never answers,
// so that a test can kill it in mid-call:
//
//	stall DIR SERVICE
package main

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/seamgate/seamgate/client"
)

func main() {
	if len(os.Args) != 3 {
		log.Fatal("usage: stall DIR SERVICE")
	}
	c, err := client.Attach(context.Background(), os.Args[1])
	if err != nil {
		log.Fatal(err)
	}
	err = c.Handle(os.Args[2], func(_ context.Context, msg []byte) ([]byte, error) {
		fmt.Printf("handling %q\n", msg)
		select {}
	})
	if err != nil {
		log.Fatal(err)
	}
	select {}
}
