package routes

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/seamgate/seamgate/e2e/harness"
)

func TestAWindowIsTakenBackFromTheOldReleaseWithNoByteLost(t *testing.T) {
	t.Parallel()
	const count, sizeBytes, floorBytes = 40, 1 << 20, 2 << 10
	cluster, front := keyedCluster(t), filepath.Join(harness.Dir(t), "front")
	b := cluster.Add("b", "--expose", "s="+serve(t, "s"))
	b.Build = oldRelease(t)
	b.Start()
	a := cluster.Start("a", "--memory", "8MiB", "--http", "127.0.0.1:0", "--transports", "tcp", "--forward", "unix:"+front+"=s@b")
	cluster.WaitMembers()
	resumes := func() string {
		_, rest, _ := strings.Cut(node{Gateway: a, t: t}.metrics(), "\nseamgate_channel_resumes_total ")
		figure, _, _ := strings.Cut(rest, "\n")
		return figure
	}

	content := make([]byte, count+sizeBytes)
	_, _ = rand.NewChaCha8([32]byte{}).Read(content)
	sessions := make([]*session, count)
	// echo has connection i carry bytes of its own, and reads them once start is closed.
	echo := func(i int, start <-chan struct{}) error {
		s, want, got, wrote := sessions[i], content[i:][:sizeBytes], make([]byte, sizeBytes), make(chan error, 1)
		_ = s.SetDeadline(time.Now().Add(harness.Patience))
		go func() {
			_, err := s.Write(want)
			wrote <- err
		}()
		<-start
		if _, err := io.ReadFull(s.lines, got); err != nil || !bytes.Equal(got, want) {
			return cmp.Or(err, errors.New("other bytes came back"))
		}
		return <-wrote
	}
	now, later := make(chan struct{}), make(chan struct{})
	close(now)
	for i := range sessions {
		var err error
		sessions[i], err = greet(new(net.Dialer).DialContext(t.Context(), "unix", front))
		noError(t, err)
		defer sessions[i].Close()
		noError(t, echo(i, now))
	}
	waitCharged(t, a, count*floorBytes, count*floorBytes)

	before, errs := resumes(), make([]error, count)
	var readers sync.WaitGroup
	for i := range sessions {
		readers.Go(func() { errs[i] = echo(i, later) })
	}
	release := sync.OnceFunc(func() { close(later) })
	defer release()
	harness.Eventually(t, "a window to be taken back", func() error {
		if resumes() == before {
			return errors.New("no channel has resumed")
		}
		return nil
	})
	release()
	readers.Wait()
	noError(t, cmp.Or(errs...))
}
