package bench

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"encoding/binary"
	"fmt"
	"sync"
	"time"
)

// finishTime is how long the first call may take, and others beyond the end of the run.
const finishTime = 30 * time.Second

// Caller is what a run needs of the client library.
type Caller interface {
	CallInto(ctx context.Context, target string, req, buf []byte) ([]byte, error)
	Send(ctx context.Context, target string, msg []byte) error
	Flush(ctx context.Context) error
}

// Options shape a run.
type Options struct {
	Target    string
	SizeBytes int
	Inflight  int
	Duration  time.Duration
	// OneWay sends rounds of half of Inflight messages, each while the one before
	// is being flushed. Each message counts as a call, and the times are those
	// from the start of a round to the end of its flush.
	OneWay bool
}

// Result is what `seamgate bench --json` prints. Calls and the times count only
// calls that were answered with their own request.
type Result struct {
	Calls          int64   `json:"calls"`
	Errors         int64   `json:"errors"`
	CallsPerSecond float64 `json:"calls_per_second"`
	P50Micros      float64 `json:"p50_us"`
	P99Micros      float64 `json:"p99_us"`
	MaxMicros      float64 `json:"max_us"`
}

// Run calls the target until the duration is over or ctx ends, and lets the
// calls under way finish. The error is one of those that Result counts.
func Run(ctx context.Context, caller Caller, options Options) (Result, error) {
	// The first call makes the link and the channel, so it is not measured.
	warming, cancel := context.WithTimeout(ctx, finishTime)
	defer cancel()
	var sending sync.Mutex
	if err := newWorker(caller, options, &sending).call(warming); err != nil {
		return Result{Errors: 1}, err
	}
	workers, each := make([]*worker, options.Inflight), int64(1)
	if options.OneWay {
		workers, each = workers[:min(options.Inflight, 2)], int64(roundOf(options))
	}
	for i := range workers {
		workers[i] = newWorker(caller, options, &sending)
	}

	running, stop := context.WithTimeout(ctx, options.Duration)
	defer stop()
	calls, abandon := context.WithCancel(context.WithoutCancel(ctx))
	defer abandon()
	defer time.AfterFunc(options.Duration+finishTime, abandon).Stop()
	var times histogram
	var group sync.WaitGroup
	start := time.Now()
	for _, w := range workers {
		group.Go(func() { w.run(running, calls, &times) })
	}
	group.Wait()

	result := Result{
		Calls:          each * times.count(),
		CallsPerSecond: float64(each*times.count()) / time.Since(start).Seconds(),
		P50Micros:      micros(times.quantile(0.5)),
		P99Micros:      micros(times.quantile(0.99)),
		MaxMicros:      micros(times.quantile(1)),
	}
	var failure error
	for _, w := range workers {
		result.Errors += w.errors
		failure = cmp.Or(failure, w.firstError)
	}
	return result, failure
}

func micros(d time.Duration) float64 { return float64(d) / float64(time.Microsecond) }

type worker struct {
	caller         Caller
	target         string
	request, reply []byte
	round          int         // messages for each flush; zero for calls
	sending        *sync.Mutex // makes rounds follow each other
	number         uint64
	errors         int64
	firstError     error
}

func roundOf(options Options) int { return max(options.Inflight/2, 1) }

func newWorker(caller Caller, options Options, sending *sync.Mutex) *worker {
	w := &worker{caller: caller, sending: sending, target: options.Target, request: make([]byte, options.SizeBytes)}
	if options.OneWay {
		w.round = roundOf(options)
	} else {
		w.reply = make([]byte, options.SizeBytes)
	}
	_, _ = rand.Read(w.request) // documented never to fail
	return w
}

func (w *worker) run(running, calls context.Context, times *histogram) {
	for running.Err() == nil {
		start := time.Now()
		if err := w.call(calls); err != nil {
			w.errors++
			w.firstError = cmp.Or(w.firstError, err)
		} else {
			times.record(time.Since(start))
		}
	}
}

// call numbers the request, so that the reply to an earlier one does not pass.
func (w *worker) call(ctx context.Context) error {
	if w.round > 0 {
		return w.sendRound(ctx)
	}
	var stamp [8]byte
	w.number++
	binary.LittleEndian.PutUint64(stamp[:], w.number)
	copy(w.request, stamp[:])
	reply, err := w.caller.CallInto(ctx, w.target, w.request, w.reply)
	if err == nil && !bytes.Equal(reply, w.request) {
		return fmt.Errorf("the reply from %s differs from the request: bench needs a service like `seamgate serve --echo`", w.target)
	}
	return err
}

func (w *worker) sendRound(ctx context.Context) error {
	var err error
	w.sending.Lock()
	for i := 0; i < w.round && err == nil; i++ {
		err = w.caller.Send(ctx, w.target, w.request)
	}
	w.sending.Unlock()
	// After a failure too: it is what lets the next round through.
	return cmp.Or(w.caller.Flush(ctx), err)
}
