// Command rawlink uses bare RC links, with no gateway to look after them. It is
// the control in the lab's tests and benchmarks.
//
// It echoes on the links that it accepts, and answers each line of its input
// with one line, "ok RESULT" or "error TEXT":
//
//	open IP RETRIES [TOS]  opens the fabric; the result is its address
//	dial ADDRESS           makes a link; the result is its number
//	call LINK COUNT        makes round trips of 64 bytes; the result is the mean in ns
//	wait                   waits for the fabric to end and drops its links; the result is why
package main

import (
	"bufio"
	"context"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/seamgate/seamgate/fabric"
	"github.com/seamgate/seamgate/fabric/rc"
)

const messageBytes = 64

type session struct {
	fabric *rc.Fabric
	links  []fabric.Link
}

func main() {
	var s session
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		if result, err := s.obey(lines.Text()); err != nil {
			fmt.Println("error", err)
		} else {
			fmt.Println("ok", result)
		}
	}
}

func (s *session) obey(line string) (string, error) {
	verb, arguments, _ := strings.Cut(line, " ")
	switch {
	case verb == "open":
		return s.open(arguments)
	case s.fabric == nil:
		return "", fmt.Errorf("open must come before %q", line)
	case verb == "dial":
		l, err := s.fabric.Dial(context.Background(), arguments)
		if err != nil {
			return "", err
		}
		s.links = append(s.links, l)
		return strconv.Itoa(len(s.links) - 1), nil
	case verb == "call":
		var number, count uint
		if _, err := fmt.Sscan(arguments, &number, &count); err != nil || number >= uint(len(s.links)) || count == 0 {
			return "", fmt.Errorf("%q needs a link's number and a count", line)
		}
		return call(s.links[number], count)
	case verb == "wait":
		<-s.fabric.Done()
		for _, l := range s.links {
			drop(l)
		}
		s.links = nil
		return s.fabric.Err().Error(), nil
	}
	return "", fmt.Errorf("unknown command %q", line)
}

func (s *session) open(arguments string) (string, error) {
	config := rc.DefaultConfig()
	if n, err := fmt.Sscan(arguments, &config.Address, &config.RetryCount, &config.TOS); n < 2 {
		return "", err
	}
	f, err := rc.Open(config)
	if err != nil {
		return "", err
	}
	s.fabric = f
	go func() {
		for {
			l, err := f.Accept(context.Background())
			if err != nil {
				return
			}
			go echo(l)
		}
	}()
	return f.Address(), nil
}

func drop(l fabric.Link) {
	_ = l.Close()
	l.Free()
}

func send(l fabric.Link) error {
	for l.Reserve(messageBytes) == nil {
		if err := l.WaitWritable(); err != nil {
			return err
		}
	}
	l.Commit(messageBytes)
	l.Flush()
	return nil
}

func echo(l fabric.Link) {
	defer drop(l)
	for batch := make([][]byte, 1); ; l.Release() {
		if _, err := l.Recv(batch); err != nil || send(l) != nil {
			return
		}
	}
}

func call(l fabric.Link, count uint) (string, error) {
	batch, start := make([][]byte, 1), time.Now()
	for range count {
		if err := send(l); err != nil {
			return "", err
		}
		if _, err := l.Recv(batch); err != nil {
			return "", err
		}
		l.Release()
	}
	return strconv.FormatInt(int64(time.Since(start))/int64(count), 10), nil
}
