// Command rpc is the echo service and the caller for NATS, gRPC and bare TCP. The
// caller is the driver of `seamgate bench`, so all are measured and checked alike.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"net"
	"os"

	"github.com/seamgate/seamgate/internal/bench"
)

func main() {
	var options bench.Options
	flag.IntVar(&options.SizeBytes, "size", 64, "bytes in a request")
	flag.IntVar(&options.Inflight, "inflight", 1, "calls under way at once")
	flag.DurationVar(&options.Duration, "duration", 0, "length of the run")
	flag.Parse()
	if err := run(flag.Arg(0), flag.Arg(1), flag.Arg(2), options); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(role, address, next string, options bench.Options) error {
	var caller bench.Caller
	var err error
	switch role {
	case "nats-serve":
		return serveNATS(address)
	case "grpc-serve":
		return serveGRPC(address)
	case "bare-serve":
		return serveEach(address, echoBare)
	case "bare-relay":
		return serveEach(address, func(conn net.Conn) { relayBare(conn, next) })
	case "bare-call":
		caller, err = dialBare(address, options.Inflight)
	case "nats-call":
		caller, err = dialNATS(address)
	case "grpc-call":
		caller, err = dialGRPC(address)
	default:
		err = errors.New("usage: rpc [flags] {nats,grpc,bare}-{serve,call} HOST:PORT, or rpc bare-relay HOST:PORT NEXT")
	}
	if err != nil {
		return err
	}
	result, err := bench.Run(context.Background(), caller, options)
	if err != nil {
		return err
	}
	return json.NewEncoder(os.Stdout).Encode(result)
}

// callsOnly completes bench.Caller: no row sends one-way messages to these peers.
type callsOnly struct{}

func (callsOnly) Send(context.Context, string, []byte) error { return errors.ErrUnsupported }
func (callsOnly) Flush(context.Context) error                { return errors.ErrUnsupported }
