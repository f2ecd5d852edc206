// Command flood sends one-way messages as fast as a gateway takes them, or
// receives and checks them:
//
//	flood -dir DIR -services N
//	flood -dir DIR -services N -node NODE -clients N -warm N -count N
//
// The first form offers the services sink0 and up, each on a link of its own. An
// empty call to any of them is answered with how many messages came in their
// turn, and how many did not.
//
// In the second, each client sends to each service of NODE. One after another
// these senders send -warm messages, which opens their windows. The program
// then prints "warm" and waits for SIGUSR1. All senders now send -count messages
// at once; when every one has flushed, it prints "flushed".
package main

import (
	"bytes"
	"context"
	"encoding/binary"
	"flag"
	"fmt"
	"log"
	"math/rand/v2"
	"os"
	"os/signal"
	"sync"
	"syscall"

	"github.com/seamgate/seamgate/client"
)

const (
	messageBytes = 64 << 10
	headerBytes  = 8 // the sender, and the number of its message
)

var (
	dir      = flag.String("dir", "", "the gateway's run directory")
	services = flag.Int("services", 1, "the number of services")
	node     = flag.String("node", "", "the node to send to; without it, serve")
	clients  = flag.Int("clients", 1, "the number of sending clients")
	warm     = flag.Int("warm", 1, "the messages that each sender sends alone")
	count    = flag.Int("count", 1, "the messages that each sender sends in the flood")

	pattern = make([]byte, 2*messageBytes)
)

func main() {
	flag.Parse()
	_, _ = rand.NewChaCha8([32]byte{}).Read(pattern)
	start := make(chan os.Signal, 1)
	signal.Notify(start, syscall.SIGUSR1)
	if *node == "" {
		serve()
		<-start
		return
	}
	var senders []*sender
	for range *clients {
		c := attach()
		for i := range *services {
			s := &sender{client: c, target: fmt.Sprintf("sink%d@%s", i, *node), id: uint32(len(senders))}
			s.send(*warm)
			must(c.Flush(context.Background()))
			senders = append(senders, s)
		}
	}
	fmt.Println("warm")
	<-start
	var sending sync.WaitGroup
	for _, s := range senders {
		sending.Go(func() {
			s.send(*count)
			must(s.client.Flush(context.Background()))
		})
	}
	sending.Wait()
	fmt.Println("flushed")
}

func attach() *client.Client {
	c, err := client.Attach(context.Background(), *dir, client.WaitForGateway())
	must(err)
	return c
}

func must(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func body(id, number uint32) []byte {
	return pattern[(id*7919+number)%messageBytes:][:messageBytes-headerBytes]
}

type sender struct {
	client   *client.Client
	target   string
	id, next uint32
	buf      []byte
}

func (s *sender) send(messages int) {
	for range messages {
		s.buf = binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32(s.buf[:0], s.id), s.next)
		s.buf = append(s.buf, body(s.id, s.next)...)
		s.next++
		must(s.client.Send(context.Background(), s.target, s.buf))
	}
}

type sink struct {
	mu           sync.Mutex
	next         map[uint32]uint32 // by sender
	right, wrong int
}

func serve() {
	s := &sink{next: map[uint32]uint32{}}
	for i := range *services {
		must(attach().Handle(fmt.Sprintf("sink%d", i), s.handle))
	}
}

func (s *sink) handle(_ context.Context, msg []byte) ([]byte, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(msg) < headerBytes {
		return fmt.Appendf(nil, "%d right, %d wrong", s.right, s.wrong), nil
	}
	id, number := binary.BigEndian.Uint32(msg), binary.BigEndian.Uint32(msg[4:])
	if number == s.next[id] && bytes.Equal(msg[headerBytes:], body(id, number)) {
		s.right++
	} else {
		s.wrong++
	}
	s.next[id] = number + 1
	return nil, nil
}
