package bench

import (
	"bytes"
	"context"
	"math"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

type service func(ctx context.Context, req []byte) ([]byte, error)

func (s service) Send(ctx context.Context, _ string, msg []byte) error {
	_, err := s(ctx, msg)
	return err
}

func (service) Flush(context.Context) error { return nil }

func (s service) CallInto(ctx context.Context, _ string, req, _ []byte) ([]byte, error) {
	return s(ctx, req)
}

var options = Options{Target: "echo", SizeBytes: 64, Inflight: 4, Duration: time.Second - time.Microsecond}

func TestResultHasTheRateAndTheTimesOfTheCalls(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		got, err := Run(t.Context(), service(func(_ context.Context, req []byte) ([]byte, error) {
			time.Sleep(time.Millisecond)
			return req, nil
		}), options)
		if want := (Result{Calls: 4000, CallsPerSecond: 4000, P50Micros: 1000, P99Micros: 1000, MaxMicros: 1000}); got != want || err != nil {
			t.Errorf("got %+v, %v; want %+v", got, err, want)
		}
	})
}

func TestReplyToAnEarlierRequestIsAnError(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		single := options
		single.Inflight = 1
		var previous []byte
		calls := 0
		got, err := Run(t.Context(), service(func(_ context.Context, req []byte) ([]byte, error) {
			time.Sleep(time.Millisecond)
			if calls++; calls != 10 {
				previous = bytes.Clone(req)
			}
			return previous, nil
		}), single)
		if got.Errors != 1 || got.Calls != 999 || err == nil {
			t.Errorf("got %+v, %v", got, err)
		}
	})
}

func TestRunEndsThoughTheServiceHangs(t *testing.T) {
	for _, answered := range []int64{0, 1} {
		synctest.Test(t, func(t *testing.T) {
			var calls atomic.Int64
			got, err := Run(t.Context(), service(func(ctx context.Context, req []byte) ([]byte, error) {
				if calls.Add(1) > answered {
					<-ctx.Done()
				}
				return req, ctx.Err()
			}), options)
			if got.Errors == 0 || got.Calls != 0 || err == nil {
				t.Errorf("got %+v, %v", got, err)
			}
		})
	}
}

func TestQuantilesErrByUnderOnePercent(t *testing.T) {
	var h histogram
	for i := range 10000 {
		h.record(time.Duration(i+1) * time.Microsecond)
	}
	for _, q := range []float64{0.001, 0.5, 0.99, 1} {
		if got, want := micros(h.quantile(q)), q*10000; math.Abs(got/want-1) >= 0.01 {
			t.Errorf("quantile %v is %v µs, want %v", q, got, want)
		}
	}
}

// window counts the messages that were sent, and the most that were ever not flushed.
type window struct {
	service
	mu                  sync.Mutex
	sent, flushed, most int
}

func (w *window) Send(context.Context, string, []byte) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.sent++
	w.most = max(w.most, w.sent-w.flushed)
	return nil
}

func (w *window) Flush(context.Context) error {
	w.mu.Lock()
	covered := w.sent
	w.mu.Unlock()
	time.Sleep(time.Millisecond)
	w.mu.Lock()
	defer w.mu.Unlock()
	w.flushed = max(w.flushed, covered)
	return nil
}

func TestOneWayCountsEachMessageAndKeepsToItsWindow(t *testing.T) {
	for _, want := range []struct{ inflight, round, most int }{{1, 1, 1}, {7, 3, 6}, {512, 256, 512}} {
		synctest.Test(t, func(t *testing.T) {
			w := new(window)
			result, err := Run(t.Context(), w, Options{SizeBytes: 8, Inflight: want.inflight, Duration: 20 * time.Millisecond, OneWay: true})
			// The first round is not measured.
			if err != nil || result.Calls != int64(w.sent-want.round) || w.most != want.most {
				t.Errorf("%+v: %d messages were sent and %d counted, at most %d in flight, error %v", want, w.sent, result.Calls, w.most, err)
			}
		})
	}
}
