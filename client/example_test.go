package client_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"time"

	"github.com/seamgate/seamgate/client"
)

// A service and its caller. They are usually two processes, on any two nodes.
func Example() {
	dir, stop := startExampleGateway() // as `seamgate run --name a --dir DIR` does
	defer stop()
	ctx := context.Background()

	service, err := client.Attach(ctx, dir)
	if err != nil {
		log.Fatal(err)
	}
	defer service.Close()
	err = service.Handle("upper", func(_ context.Context, msg []byte) ([]byte, error) {
		return bytes.ToUpper(msg), nil
	})
	if err != nil {
		log.Fatal(err)
	}

	caller, err := client.Attach(ctx, dir)
	if err != nil {
		log.Fatal(err)
	}
	defer caller.Close()
	reply, err := caller.Call(ctx, "upper@a", []byte("hello"))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%s\n", reply)
	// Output: HELLO
}

// The error says whether the handler ran, and so whether to try again.
func ExampleClient_Call() {
	c, stop := attachExampleClient()
	defer stop()
	err := c.Handle("blocks", func(context.Context, []byte) ([]byte, error) {
		return nil, errors.New("the disk is full")
	})
	if err != nil {
		log.Fatal(err)
	}

	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	for _, req := range [][]byte{[]byte("write"), make([]byte, client.MaxMessageBytes+1)} {
		_, err := c.Call(ctx, "blocks@a", req)
		var remote *client.RemoteError
		switch {
		case errors.As(err, &remote):
			fmt.Println("it ran, and said:", remote.Message)
		case errors.Is(err, client.ErrNotDelivered):
			fmt.Println("it did not run, and never will")
		case errors.Is(err, client.ErrOutcomeUnknown):
			fmt.Println("it may have run")
		}
	}
	// Output:
	// it ran, and said: the disk is full
	// it did not run, and never will
}

// One-way messages are handled in order, and Flush says that they have been.
func ExampleClient_Send() {
	c, stop := attachExampleClient()
	defer stop()
	err := c.Handle("journal", func(_ context.Context, msg []byte) ([]byte, error) {
		fmt.Printf("%s\n", msg)
		return nil, nil
	})
	if err != nil {
		log.Fatal(err)
	}

	ctx := context.Background()
	for _, entry := range []string{"begin", "commit"} {
		if err := c.Send(ctx, "journal@a", []byte(entry)); err != nil {
			log.Fatal(err)
		}
	}
	fmt.Println("flushed:", c.Flush(ctx))
	// Output:
	// begin
	// commit
	// flushed: <nil>
}

// net/http runs over Listen and Dial.
func ExampleClient_Dial() {
	c, stop := attachExampleClient()
	defer stop()
	listener, err := c.Listen("s3")
	if err != nil {
		log.Fatal(err)
	}
	server := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintln(w, "you asked for", r.URL.Path)
	})}
	go func() { _ = server.Serve(listener) }()
	defer server.Close()

	web := &http.Client{Transport: &http.Transport{
		DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) { return c.Dial(ctx, "s3@a") },
	}}
	defer web.CloseIdleConnections()
	response, err := web.Get("http://s3/bucket/object")
	if err != nil {
		log.Fatal(err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%s", body)
	// Output: you asked for /bucket/object
}
