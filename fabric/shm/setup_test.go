package shm

import (
	"context"
	"errors"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/seamgate/seamgate/fabric/fabrictest"
)

func TestTheClientRefusesWhatAHostileServerPasses(t *testing.T) {
	good, sizeBytes := offer(Options{}), MemoryBytes(Options{})
	keep := func(fd int, err error) int {
		must(t, err)
		t.Cleanup(func() { closeAll(fd) })
		return fd
	}
	memfd := func(sizeBytes, seals int) int {
		fd := keep(unix.MemfdCreate("hostile", unix.MFD_CLOEXEC|unix.MFD_ALLOW_SEALING))
		must(t, unix.Ftruncate(fd, int64(sizeBytes)))
		_, err := unix.FcntlInt(uintptr(fd), unix.F_ADD_SEALS, seals)
		must(t, err)
		return fd
	}
	memory := memfd(sizeBytes, requiredSeals)
	socket := keep(unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0))
	file := keep(unix.Open(filepath.Join(t.TempDir(), "file"), unix.O_CREAT|unix.O_RDWR|unix.O_CLOEXEC, 0o600))
	must(t, unix.Ftruncate(file, int64(sizeBytes)))

	for name, c := range map[string]struct {
		chosen greeting
		fds    []int
		want   string
	}{
		"memory that can shrink":  {good, []int{memfd(sizeBytes, unix.F_SEAL_GROW|unix.F_SEAL_SEAL), socket}, "not a sealed memfd"},
		"a plain file":            {good, []int{file, socket}, "not a sealed memfd"},
		"short memory":            {good, []int{memfd(4096, requiredSeals), socket}, "has 4096 bytes"},
		"read-only memory":        {good, []int{memfd(sizeBytes, requiredSeals|unix.F_SEAL_WRITE), socket}, "mapping shared memory"},
		"an eventfd for a bell":   {good, []int{memory, keep(unix.Eventfd(0, unix.EFD_CLOEXEC))}, "not a Unix stream socket"},
		"no descriptor":           {good, nil, "passed 0 descriptors"},
		"too many descriptors":    {good, []int{memory, socket, file, file, file}, "passed too many"},
		"an unknown version":      {greeting{2, good.ringBytes, good.messageBytes}, []int{memory, socket}, "layout version 2"},
		"more than was offered":   {greeting{1, 2 * good.ringBytes, good.messageBytes}, []int{memory, socket}, "a ring of 1048576"},
		"an odd ring":             {greeting{1, 100000, 9000}, []int{memory, socket}, "a ring of 100000"},
		"messages that never fit": {greeting{1, 65536, 40000}, []int{memory, socket}, "message limit of 40000"},
		"tiny messages":           {greeting{1, 65536, 10}, []int{memory, socket}, "message limit of 10 "},
	} {
		t.Run(name, func(t *testing.T) {
			a, b := connPair(t)
			_, _, err := b.WriteMsgUnix(c.chosen.bytes(), unix.UnixRights(c.fds...), nil)
			must(t, err)
			before := fabrictest.Descriptors(t)
			if _, err := Client(t.Context(), a, Options{}); err == nil || !strings.Contains(err.Error(), c.want) {
				t.Fatalf("got %v, want %q", err, c.want)
			}
			if after := fabrictest.Descriptors(t); after >= before {
				t.Fatalf("%d descriptors before and %d after, with the socket closed", before, after)
			}
		})
	}
}

func TestTheServerGivesAStrangerNothing(t *testing.T) {
	hello := offer(Options{}).bytes()
	inputs := [][]byte{[]byte("GET / HTTP/1.1\r\nHost: example\r\n\r\n"), greeting{}.bytes(), greeting{1, 4096, 8192}.bytes()}
	for n := range hello {
		inputs = append(inputs, hello[:n])
	}
	for _, input := range inputs {
		a, b := connPair(t)
		_, err := a.Write(input)
		must(t, errors.Join(err, a.CloseWrite()))
		if _, err := Server(t.Context(), b, Options{}); err == nil {
			t.Fatalf("%q got a link", input)
		}
		if answer, _ := io.ReadAll(a); len(answer) > 0 {
			t.Fatalf("%q got the answer %q", input, answer)
		}
	}
}

func TestOneWrongByteIsRefusedWithoutWaitingForMore(t *testing.T) {
	a, b := connPair(t)
	_, err := a.Write([]byte("G"))
	must(t, err)
	if _, err := Server(t.Context(), b, Options{}); !errors.Is(err, ErrProtocol) {
		t.Fatalf("got %v", err)
	}
}

func TestTheContextEndsASilentSetUp(t *testing.T) {
	a, b := connPair(t)
	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		_, _ = b.Read(make([]byte, 1))
		cancel()
	}()
	if _, err := Client(ctx, a, Options{}); !errors.Is(err, context.Canceled) {
		t.Fatalf("got %v", err)
	}
}

func TestAnImpossibleRingIsRefused(t *testing.T) {
	a, _ := connPair(t)
	if _, err := Client(t.Context(), a, Options{RingBytes: 100000}); err == nil || !strings.Contains(err.Error(), "power of two") {
		t.Fatalf("got %v", err)
	}
}

func TestSocketsWorkAtAnyPathAndOutliveTheirListener(t *testing.T) {
	t.Chdir(t.TempDir())
	long := strings.Repeat("d", 200)
	must(t, os.Mkdir(long, 0o700))
	for _, path := range []string{"short.sock", "@odd.sock", filepath.Join(long, "shm.sock")} {
		listener, err := Listen(path)
		must(t, err)
		served := make(chan error)
		go func() { served <- acceptAndLeave(t.Context(), listener) }()
		l, err := Dial(t.Context(), path, Options{})
		must(t, err)
		l.Free()
		must(t, errors.Join(<-served, listener.Close()))
		if _, err := DialSocket(t.Context(), path); !errors.Is(err, unix.ECONNREFUSED) || !strings.Contains(err.Error(), path) {
			t.Errorf("dialling the file that is left gave %v", err)
		}
	}
}

func acceptAndLeave(ctx context.Context, listener *net.UnixListener) error {
	conn, err := listener.AcceptUnix()
	if err != nil {
		return err
	}
	l, err := Server(ctx, conn, Options{})
	if err == nil {
		l.Free()
	}
	return err
}
