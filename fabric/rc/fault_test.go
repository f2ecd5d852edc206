//go:build lab && rc && cgo && linux

package rc

import (
	"bytes"
	"errors"
	"io"
	"net"
	"os"
	"os/exec"
	"syscall"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/seamgate/seamgate/fabric/fabrictest"
	"github.com/seamgate/seamgate/internal/testwait"
)

func TestOneMessageBeyondTheWindowFailsTheLinkAsRNR(t *testing.T) {
	from, to := open(t, Config{}), open(t, Config{Window: 8})
	a, b := connect(t, from, to)
	defer drop(a, b)
	must(t, push(a, b.Info().Receives+1, 100))
	_, err := drain(a)
	if !errors.Is(err, statusRNRExceeded) || from.Counters().RNRErrors != 1 {
		t.Errorf("the sender has %v and %+v", err, from.Counters())
	}
}

func TestAFailedSendIsReportedThoughNoReceiveWasPosted(t *testing.T) {
	from, to := open(t, Config{Window: 6}), open(t, Config{Window: 6, RNRRetries: 1})
	a, b := connect(t, from, to)
	defer drop(a, b)
	must(t, push(b, 6, 100))
	testwait.Until(t, "every receive is used", func() bool { return !b.(*link).collectSends() })
	must(t, push(a, 7, 100))
	testwait.Until(t, "the retry has failed", func() bool { return bytes.Contains(resources(t, "qp"), []byte("state ERR")) })
	if count, err := drain(a); count != 6 || !errors.Is(err, statusRNRExceeded) {
		t.Errorf("got %d messages and %v", count, err)
	}
}

func TestAnOverrunCompletionQueueIsCountedAndEndsTheLink(t *testing.T) {
	from, to := open(t, Config{}), open(t, Config{Window: 64})
	to.mu.Lock()
	to.budget.shape.receiveEntries = 4
	to.mu.Unlock()
	a, b := connect(t, from, to)
	defer drop(a, b)
	_ = push(a, 64, 100) // the link may end first
	testwait.Until(t, "the overrun is counted", func() bool { return to.Counters().CQErrors > 0 })
	_, err := drain(b)
	wantError(t, err, "CQ error")
}

func TestWhatWasFlushedArrivesBeforeTheClose(t *testing.T) {
	// The last two sends stay under way until the receiver has made room.
	from, to := open(t, Config{}), open(t, Config{Window: 6, RNRRetries: 7})
	a, b := connect(t, from, to)
	defer drop(b)
	a.(*link).lingerTimeout = time.Hour
	must(t, push(a, 8, 100))
	drop(a)
	if count, err := drain(b); count != 8 || !errors.Is(err, io.EOF) {
		t.Errorf("got %d messages and %v", count, err)
	}
}

func TestASpentBudgetAtEitherEndRefusesLinksUntilOneIsFreed(t *testing.T) {
	small := open(t, Config{Window: 8, BudgetBytes: 2 * newShape(8, defaultMessageBytes).pinnedBytes()})
	large := open(t, Config{})
	defer drop(connect(t, small, large))
	a, b := connect(t, large, small)

	_, outward := small.Dial(patient(t), large.Address())
	_, inward := large.Dial(patient(t), small.Address())
	for _, err := range []error{outward, inward, small.Refusal()} {
		wantError(t, err, "RC budget is spent", "--rc-budget")
		if !errors.Is(err, ErrBudgetSpent) {
			t.Errorf("%v does not match ErrBudgetSpent", err)
		}
	}
	if c := small.Counters(); c.BudgetRefusals != 2 || c.UsedBytes != c.BudgetBytes {
		t.Errorf("counters are %+v", c)
	}

	drop(a, b)
	awaitLinks(t, small, 1)
	must(t, small.Refusal())
	drop(connect(t, large, small))
}

func TestClosingAFabricEndsItsLinksAndItsListener(t *testing.T) {
	from, to := open(t, Config{}), open(t, Config{})
	a, b := connect(t, from, to)
	must(t, to.Close())
	<-to.Done()
	if _, err := drain(b); !errors.Is(err, net.ErrClosed) {
		t.Errorf("its own end has %v", err)
	}
	if _, err := drain(a); !errors.Is(err, io.EOF) {
		t.Errorf("the far end has %v", err)
	}
	if _, err := to.Accept(patient(t)); !errors.Is(err, net.ErrClosed) {
		t.Errorf("Accept gives %v", err)
	}
	drop(a, b)
	testwait.Until(t, "nothing listens", func() bool {
		_, err := from.Dial(patient(t), to.Address())
		return errors.Is(err, syscall.ECONNREFUSED)
	})
}

func resources(t *testing.T, kind string) []byte {
	out, err := exec.Command("rdma", "resource", "show", kind).Output()
	must(t, err)
	return out
}

// kernelObjects counts what the kernel holds for this process.
func kernelObjects(t *testing.T) (count int) {
	// The kernel's pid column holds thread ids, so go by the program's name.
	name, err := os.ReadFile("/proc/self/comm")
	must(t, err)
	ours := append([]byte("comm "), bytes.TrimSpace(name)...)
	for _, kind := range []string{"qp", "cq", "mr", "cm_id"} {
		count += bytes.Count(resources(t, kind), ours)
	}
	return count
}

func TestAHundredReconnectsLeakNothing(t *testing.T) {
	goroutines := goleak.IgnoreCurrent()
	t.Cleanup(func() { goleak.VerifyNone(t, goroutines) })
	from, to := open(t, Config{Window: 8}), open(t, Config{Window: 8})
	objects, descriptors := kernelObjects(t), fabrictest.Descriptors(t)
	for round := range 100 {
		a, b := connect(t, from, to)
		must(t, push(a, 1, 100))
		if round == 0 && kernelObjects(t) < objects+10 {
			t.Error("the kernel's count does not show a link")
		}
		drop(a, b)
	}
	awaitLinks(t, from, 0)
	awaitLinks(t, to, 0)
	if now := kernelObjects(t); now > objects {
		t.Errorf("%d kernel objects before, %d after", objects, now)
	}
	if now := fabrictest.Descriptors(t); now > descriptors {
		t.Errorf("%d descriptors before, %d after", descriptors, now)
	}
}
