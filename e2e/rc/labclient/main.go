// Command labclient attaches to the gateway in each directory that it is given,
// and serves "sink" on the first unless another does. It answers each line of its
// input with one line, "ok RESULT" or "error TEXT":
//
//	call TARGET...       calls all at once from the first gateway; the result is the time in ns
//	flood TARGET COUNT   sends numbered one-way messages from every gateway, and flushes
//	status DIR           the result is that gateway's status; this needs no attachment
//	count                the result is how many have reached the sink, all in order
package main

import (
	"bufio"
	"bytes"
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/seamgate/seamgate/client"
	"github.com/seamgate/seamgate/internal/admin"
)

// A flood's message begins with the flood's id and its own number.
const headerBytes = 16

type sink struct {
	mu    sync.Mutex
	next  map[uint64]uint64
	count int
	err   error
}

func (s *sink) handle(_ context.Context, msg []byte) ([]byte, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(msg) < headerBytes {
		s.err = errors.New("a message was cut short")
		return nil, s.err
	}
	id := binary.BigEndian.Uint64(msg)
	if s.err == nil && !bytes.Equal(msg, message(id, s.next[id])) {
		s.err = fmt.Errorf("message %d of a flood was due, and another came", s.next[id])
	}
	s.next[id]++
	s.count++
	return nil, nil
}

func message(id, number uint64) []byte {
	header := binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(nil, id), number)
	return bytes.Repeat(header, 1+int(number*37%1000))
}

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "labclient:", err)
		os.Exit(1)
	}
}

func run(dirs []string) error {
	var clients []*client.Client
	for _, dir := range dirs {
		c, err := client.Attach(context.Background(), dir)
		if err != nil {
			return err
		}
		defer c.Close()
		clients = append(clients, c)
	}
	s := &sink{next: map[uint64]uint64{}}
	if len(clients) > 0 {
		if err := clients[0].Handle("sink", s.handle); err != nil && !errors.Is(err, client.ErrNameTaken) {
			return err
		}
	}
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		if result, err := obey(clients, s, strings.Fields(lines.Text())); err != nil {
			fmt.Printf("error %q\n", err)
		} else {
			fmt.Println("ok", result)
		}
	}
	return nil
}

func obey(clients []*client.Client, s *sink, words []string) (string, error) {
	switch {
	case len(words) == 2 && words[0] == "status":
		status, err := admin.Remote{Dir: words[1]}.Status(context.Background())
		if err != nil {
			return "", err
		}
		text, err := json.Marshal(status)
		return string(text), err
	case len(clients) == 0:
		return "", fmt.Errorf("%q needs a gateway's directory as an argument", words)
	case len(words) > 1 && words[0] == "call":
		start := time.Now()
		err := together(words[1:], func(target string) error {
			_, err := clients[0].Call(context.Background(), target, make([]byte, 64))
			return err
		})
		return strconv.FormatInt(int64(time.Since(start)), 10), err
	case len(words) == 3 && words[0] == "flood":
		count, err := strconv.ParseUint(words[2], 10, 32)
		if err != nil {
			return "", err
		}
		return "", together(clients, func(c *client.Client) error { return flood(c, words[1], count) })
	case len(words) == 1 && words[0] == "count":
		s.mu.Lock()
		defer s.mu.Unlock()
		return strconv.Itoa(s.count), s.err
	}
	return "", fmt.Errorf("unknown command %q", words)
}

func flood(c *client.Client, target string, count uint64) error {
	id := rand.Uint64()
	for number := range count {
		if err := c.Send(context.Background(), target, message(id, number)); err != nil {
			return err
		}
	}
	return c.Flush(context.Background())
}

func together[T any](items []T, do func(T) error) error {
	errs := make([]error, len(items))
	var running sync.WaitGroup
	for i, item := range items {
		running.Go(func() { errs[i] = do(item) })
	}
	running.Wait()
	return errors.Join(errs...)
}
