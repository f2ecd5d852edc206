package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/seamgate/seamgate/client"
)

// shutdownTime is within the 30 s that Kubernetes allows by default.
const shutdownTime = 25 * time.Second

type command func(context.Context, volume) error

func main() {
	dir := flag.String("dir", "", "the gateway's run directory")
	replicas := flag.String("replicas", "", "the nodes that hold a copy, separated by commas; by default this one")
	flag.Usage = func() {
		fmt.Fprintln(os.Stderr, "usage: blockstore [flags] serve FILE | write BLOCK | read BLOCK | exercise")
		flag.PrintDefaults()
	}
	flag.Parse()
	do := parseCommand(flag.Args())
	if do == nil {
		flag.Usage()
		os.Exit(2)
	}
	if err := run(*dir, *replicas, do); err != nil {
		fmt.Fprintln(os.Stderr, "blockstore:", err)
		os.Exit(1)
	}
}

// parseCommand returns nil if args are not a command.
func parseCommand(args []string) command {
	if len(args) == 1 && args[0] == "exercise" {
		return exercise
	}
	if len(args) != 2 {
		return nil
	}
	block, notBlock := strconv.ParseUint(args[1], 10, 32)
	switch {
	case args[0] == "serve":
		return func(ctx context.Context, v volume) error { return serve(ctx, v.client, args[1]) }
	case args[0] == "write" && notBlock == nil:
		return func(ctx context.Context, v volume) error { return writeInput(ctx, v, uint32(block)) }
	case args[0] == "read" && notBlock == nil:
		return func(ctx context.Context, v volume) error { return printBlock(ctx, v, uint32(block)) }
	}
	return nil
}

func run(dir, replicas string, do command) error {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM)
	defer stop()
	// A second signal ends the program at once.
	context.AfterFunc(ctx, stop)
	c, err := client.Attach(ctx, dir)
	if err != nil {
		return err
	}
	v := volume{client: c, nodes: []string{c.Node()}}
	if replicas != "" {
		v.nodes = strings.Split(replicas, ",")
	}
	return errors.Join(do(ctx, v), c.Close())
}

// serve is a replica until ctx ends. As a standby it never runs a handler beside
// another process that has the file, so the replica's mutex is all the locking needed.
// It leaves the file open, for a handler that Shutdown may have abandoned.
func serve(ctx context.Context, c *client.Client, path string) error {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	fmt.Println("standing by")
	s, err := c.Serve(ctx, service, (&replica{file: file}).handle, client.Standby())
	if errors.Is(err, context.Canceled) {
		return nil
	} else if err != nil {
		return err
	}
	fmt.Println("serving")
	select {
	case <-ctx.Done():
	case <-s.Done():
	}
	lost := s.Err()
	grace, cancel := context.WithTimeout(context.Background(), shutdownTime)
	defer cancel()
	return errors.Join(lost, c.Shutdown(grace))
}

// writeInput pads a short input with zeros.
func writeInput(ctx context.Context, v volume, block uint32) error {
	input, err := io.ReadAll(io.LimitReader(os.Stdin, blockBytes+1))
	if err != nil {
		return err
	}
	if len(input) > blockBytes {
		return fmt.Errorf("the input is longer than a block, which has %d bytes", blockBytes)
	}
	var data [blockBytes]byte
	copy(data[:], input)
	return v.write(ctx, block, &data)
}

func printBlock(ctx context.Context, v volume, block uint32) error {
	data, err := v.read(ctx, block)
	if err == nil {
		_, err = os.Stdout.Write(data)
	}
	return err
}
