package load

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"sync"
	"time"
)

// Client is what senders need of the client library.
type Client interface {
	Call(ctx context.Context, target string, msg []byte) ([]byte, error)
	Send(ctx context.Context, target string, msg []byte) error
	Flush(ctx context.Context) error
}

// Options shape a load.
type Options struct {
	// Name is what services call this sender in their reports.
	Name    string
	Targets []string
	// MaxMessageBytes is the largest of the mixed sizes; 256 KiB if zero.
	MaxMessageBytes int
	// Rest follows each call and each burst, to leave the processors to others.
	Rest time.Duration
}

const (
	defaultMaxMessageBytes = 256 << 10
	burstMessages          = 8
	// restAfterError keeps a sender whose operations fail at once from spinning.
	restAfterError = 10 * time.Millisecond
)

// Senders load each target with one call at a time and, beside it, with bursts
// of one-way messages.
type Senders struct {
	client  Client
	options Options
	stop    context.CancelFunc
	running sync.WaitGroup

	mu   sync.Mutex
	sent map[string]Sent
}

// Start starts the load. Operations have no deadline but that of ctx, and
// those that ctx cuts short count as errors.
func Start(ctx context.Context, client Client, options Options) *Senders {
	options.MaxMessageBytes = cmp.Or(options.MaxMessageBytes, defaultMaxMessageBytes)
	options.Name = options.Name[:min(len(options.Name), maxSenderBytes)]
	stopping, stop := context.WithCancel(ctx)
	s := &Senders{client: client, options: options, stop: stop, sent: map[string]Sent{}}
	for _, target := range options.Targets {
		s.count(target, Sent{}, nil)
		for k := range kinds {
			run := rand.Uint64()
			one := &sender{
				Senders: s, target: target, random: rand.New(rand.NewPCG(run, 0)),
				next: header{kind: k, run: run, sender: options.Name},
			}
			s.running.Go(func() { one.run(ctx, stopping.Done()) })
		}
	}
	return s
}

// Stop lets the operations under way finish, tells each service how much it
// was sent, and returns. It may be called more than once.
func (s *Senders) Stop() {
	s.stop()
	s.running.Wait()
}

// Report returns what has been sent so far, by target.
func (s *Senders) Report() map[string]Sent {
	s.mu.Lock()
	defer s.mu.Unlock()
	return maps.Clone(s.sent)
}

func (s *Senders) count(target string, done Sent, err error) {
	if err != nil {
		done = Sent{Errors: 1, FirstError: fmt.Sprintf("%s to %s: %v", s.options.Name, target, err), LongestPause: done.LongestPause}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.sent[target] = s.sent[target].plus(done)
}

// sender is one numbering toward one target, and belongs to one goroutine.
type sender struct {
	*Senders
	target string
	random *rand.Rand
	next   header
	buf    []byte
}

func (s *sender) run(ctx context.Context, stopping <-chan struct{}) {
	operate, done := s.call, Sent{Calls: 1}
	if s.next.kind == kindOneWay {
		operate, done = s.burst, Sent{Messages: burstMessages}
	}
	for {
		start := time.Now()
		err := operate(ctx)
		done.LongestPause = time.Since(start)
		s.count(s.target, done, err)
		rest := s.options.Rest
		if err != nil {
			rest = max(rest, restAfterError)
		}
		select {
		case <-time.After(rest):
		case <-stopping:
			s.next.closing = true
			s.count(s.target, Sent{}, s.call(ctx))
			return
		}
	}
}

func (s *sender) message() []byte {
	s.buf = s.next.encode(s.buf, mixedSize(s.random, s.options.MaxMessageBytes))
	s.next.number++
	return s.buf
}

func (s *sender) call(ctx context.Context) error {
	msg := s.message()
	reply, err := s.client.Call(ctx, s.target, msg)
	if err == nil && !bytes.Equal(reply, msg) {
		return fmt.Errorf("the reply of %d bytes differs from the request of %d", len(reply), len(msg))
	}
	return err
}

func (s *sender) burst(ctx context.Context) error {
	var err error
	for i := 0; i < burstMessages && err == nil; i++ {
		err = s.client.Send(ctx, s.target, s.message())
	}
	// A loss makes later sends fail until a flush has reported it.
	return cmp.Or(err, s.client.Flush(ctx))
}
