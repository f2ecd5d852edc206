package shm

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strconv"
	"syscall"
	"testing"

	"github.com/seamgate/seamgate/fabric"
	"github.com/seamgate/seamgate/internal/testwait"
)

// roleVariable turns the test binary into the peer of a link on descriptor 3.
const roleVariable = "SEAMGATE_SHM_TEST_ROLE"

func TestMain(m *testing.M) {
	role := os.Getenv(roleVariable)
	if role == "" {
		os.Exit(m.Run())
	}
	if err := playRole(role); !errors.Is(err, io.EOF) {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// playRole acts a "victim", or a chain of that many processes that ends in an echo.
func playRole(role string) error {
	conn, err := connOf(3)
	if err != nil {
		return err
	}
	near, err := Server(context.Background(), conn, Options{})
	if err != nil {
		return err
	}
	switch role {
	case "victim":
		near.Commit(copy(near.Reserve(10), "last words"))
		near.Flush()
		near.Commit(copy(near.Reserve(9), "unflushed"))
		<-near.(*link).ended
		return near.(*link).err()
	case "1":
		return relay(near, near)
	}
	length, err := strconv.Atoi(role)
	if err != nil {
		return err
	}
	far, _, err := spawn(strconv.Itoa(length-1), Options{})
	if err != nil {
		return err
	}
	go func() { _ = relay(far, near) }()
	return relay(near, far)
}

// spawn starts a process that ends when its link does.
func spawn(role string, opts Options) (fabric.Link, *exec.Cmd, error) {
	fds, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, nil, err
	}
	theirs := os.NewFile(uintptr(fds[1]), "socket")
	cmd := exec.CommandContext(context.Background(), os.Args[0])
	cmd.Env, cmd.ExtraFiles, cmd.Stderr = append(os.Environ(), roleVariable+"="+role), []*os.File{theirs}, os.Stderr
	conn, err := connOf(fds[0])
	if err = errors.Join(err, cmd.Start(), theirs.Close()); err != nil {
		return nil, nil, err
	}
	l, err := Client(context.Background(), conn, opts)
	return l, cmd, err
}

func relay(from, to fabric.Link) error {
	batch := make([][]byte, 64)
	for {
		n, err := from.Recv(batch)
		if err != nil {
			return err
		}
		for _, message := range batch[:n] {
			buf := to.Reserve(len(message))
			for ; buf == nil; buf = to.Reserve(len(message)) {
				to.Flush()
				if err := to.WaitWritable(); err != nil {
					return err
				}
			}
			to.Commit(copy(buf, message))
		}
		to.Flush()
		from.Release()
	}
}

func TestAKilledPeerIsReportedToBothWaiters(t *testing.T) {
	l, victim, err := spawn("victim", Options{})
	must(t, err)
	expect(t, l, []byte("last words"))
	fill(l)
	waiters := make(chan error)
	go func() { waiters <- l.WaitWritable() }()
	go func() {
		_, err := l.Recv(make([][]byte, 1))
		waiters <- err
	}()
	testwait.Until(t, "both sleep", func() bool {
		return l.(*link).in.readerAsleep.Load()&l.(*link).out.writerAsleep.Load() == 1
	})
	kill(t, victim)
	for range 2 {
		if err := <-waiters; !errors.Is(err, io.EOF) {
			t.Errorf("a waiter got %v", err)
		}
	}
	l.Free()
}

func TestWhatAKilledPeerFlushedIsStillDelivered(t *testing.T) {
	l, victim, err := spawn("victim", Options{})
	must(t, err)
	defer l.Free()
	testwait.Until(t, "the victim has flushed", l.(*link).in.ready)
	kill(t, victim)
	<-l.(*link).ended
	expect(t, l, []byte("last words"))
	if _, err := l.Recv(make([][]byte, 1)); !errors.Is(err, io.EOF) {
		t.Fatalf("got %v", err)
	}
}

func kill(t *testing.T, victim *exec.Cmd) {
	must(t, victim.Process.Kill())
	_ = victim.Wait()
	if victim.ProcessState.Sys().(syscall.WaitStatus).Signal() != syscall.SIGKILL {
		t.Fatalf("the peer was not killed: %v", victim.ProcessState)
	}
}

// BenchmarkProcesses sends messages along a chain of processes and back.
func BenchmarkProcesses(b *testing.B) {
	for _, c := range []struct{ processes, sizeBytes, inFlight int }{{2, 64, 1}, {4, 64, 1}, {2, 4096, 64}, {4, 4096, 64}} {
		b.Run(fmt.Sprintf("%d/%dB/%dInFlight", c.processes, c.sizeBytes, c.inFlight), func(b *testing.B) {
			l, chain, err := spawn(strconv.Itoa(c.processes-1), Options{})
			must(b, err)
			defer func() {
				l.Free()
				must(b, chain.Wait())
			}()
			message, batch := make([]byte, c.sizeBytes), make([][]byte, 64)
			send(b, l, message)
			expect(b, l, message)
			b.ResetTimer()
			for sent, answered := 0, 0; answered < b.N; {
				for ; sent < answered+c.inFlight; sent++ {
					l.Commit(copy(l.Reserve(len(message)), message))
				}
				l.Flush()
				n, err := l.Recv(batch)
				if err != nil {
					b.Fatal(err)
				}
				l.Release()
				answered += n
			}
			b.StopTimer()
		})
	}
}
