// Command cmd serves package bulk on a network and an address, such as `tcp 127.0.0.1:9000`.
package main

import (
	"context"
	"log"
	"net"
	"os"

	"github.com/seamgate/seamgate/e2e/internal/bulk"
)

func main() {
	if len(os.Args) != 3 {
		log.Fatal("give a network and an address")
	}
	ln, err := new(net.ListenConfig).Listen(context.Background(), os.Args[1], os.Args[2])
	if err == nil {
		err = bulk.Serve(ln)
	}
	log.Fatal(err)
}
