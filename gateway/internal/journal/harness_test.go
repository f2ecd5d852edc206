package journal

import (
	"os"
	"testing"

	"go.uber.org/goleak"
	"golang.org/x/sys/unix"

	"github.com/seamgate/seamgate/fabric/fabrictest"
	"github.com/seamgate/seamgate/internal/ident"
)

// No test here is parallel: they count descriptors, and set beforeStore and limits of the process.
func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// newJournal also returns the copy that a keeper would hold.
func newJournal(t *testing.T, limitBytes int) (*Journal, *os.File) {
	t.Helper()
	before := fabrictest.Descriptors(t)
	j, err := New(ident.ID{1}, "a", limitBytes)
	must(t, err)
	fd, err := unix.FcntlInt(uintptr(j.FD()), unix.F_DUPFD_CLOEXEC, 0)
	must(t, err)
	file := os.NewFile(uintptr(fd), "journal")
	t.Cleanup(func() {
		j.Close()
		must(t, file.Close())
		if leaked := fabrictest.Descriptors(t) - before; leaked > 0 {
			t.Errorf("%d descriptors are left open", leaked)
		}
	})
	return j, file
}

// socketPair returns the forwarder's end and the application's.
func socketPair(t *testing.T) (own, app int) {
	t.Helper()
	fds, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, 0)
	must(t, err)
	t.Cleanup(func() {
		_ = unix.Close(fds[0])
		_ = unix.Close(fds[1])
	})
	return fds[0], fds[1]
}

// recovered is Recover by a reader that then comes to a good end.
func recovered(t *testing.T, file *os.File) *Contents {
	t.Helper()
	contents, err := Recover(file)
	must(t, err)
	must(t, SetRecoveries(file, 0))
	return contents
}

// pattern returns a part of the endless stream with that number.
//
//go:norace
func pattern(stream, offset uint64, sizeBytes int) []byte {
	p := make([]byte, sizeBytes)
	for i := range p {
		p[i] = byte((offset + uint64(i) + stream<<40) * 0x9e3779b97f4a7c15 >> 56)
	}
	return p
}
