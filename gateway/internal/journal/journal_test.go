package journal

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"reflect"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/seamgate/seamgate/internal/ident"
)

// dump has a line for each 32 bytes that are not all zero.
func dump(t *testing.T, file *os.File) string {
	all, err := io.ReadAll(io.NewSectionReader(file, 0, maxFileBytes))
	must(t, err)
	clear(all[atCallLimit+8 : atCallCount]) // addresses in the writer, which no reader uses
	var text strings.Builder
	fmt.Fprintf(&text, "%08x\n", len(all))
	for at := 0; at < len(all); at += 32 {
		if line := all[at : at+32]; !bytes.Equal(line, make([]byte, 32)) {
			fmt.Fprintf(&text, "%08x %x\n", at, line)
		}
	}
	return text.String()
}

func undump(t *testing.T, text string) *os.File {
	fd, err := unix.MemfdCreate("golden", unix.MFD_CLOEXEC)
	must(t, err)
	file := os.NewFile(uintptr(fd), "golden")
	t.Cleanup(func() { _ = file.Close() })
	for line := range strings.Lines(text) {
		var at int64
		var data []byte
		if n, _ := fmt.Sscanf(line, "%x %x", &at, &data); n == 1 {
			err = file.Truncate(at)
		} else {
			_, err = file.WriteAt(data, at)
		}
		must(t, err)
	}
	return file
}

// The golden journal is of a process that died just after a read. Later releases must
// recover from it: it never changes.
func TestVersion1IsFrozen(t *testing.T) {
	if binary.NativeEndian.Uint16([]byte{1, 0}) != 1 {
		t.Skip("the golden journal is that of a little-endian host")
	}
	golden, err := os.ReadFile("testdata/version1.hex")
	must(t, err)
	j, file := newJournal(t, 1<<20)
	own, app := socketPair(t)
	j.NoteEnding(Ending{ident.ID{4}, 3})
	var busy, failed, closed Entry
	j.Begin(&busy, 0x1111, 1<<32-2, 1<<28+5)
	busy.Save([]byte("busy"))
	busy.SetFlags(9)
	busy.In.Append(pattern(1, 0, 400))
	busy.In.Append(pattern(1, 400, 100))
	busy.In.Seal()
	busy.In.Drop(10)
	j.Begin(&failed, 0x2222, 1, 2)
	failed.Save([]byte("failed"))
	failed.SetFate(Failed)
	j.Begin(&closed, 0x3333, 3, 4)
	closed.Save([]byte("closed"))
	closed.SetFate(Closed)
	_, err = unix.Write(app, []byte("sealed, not yet"))
	must(t, err)
	_, err = busy.Read(own, 6)
	must(t, err)
	var written string
	beforeStore = func() {
		if written == "" && waiting(t, own) == 0 {
			written = dump(t, file)
		}
	}
	_, err = busy.Read(own, 100)
	beforeStore = nil
	if must(t, err); written != string(golden) {
		t.Errorf("not the golden journal:\n%s", written)
	}

	want := &Contents{Instance: ident.ID{1}, Node: "a", Recoveries: 1, Endings: []Ending{{ident.ID{4}, 3}}, Connections: []Connection{
		{ID: 0x1111, Record: []byte("busy"), Flags: 9, Out: Span{1<<32 - 2, []byte("sealed, not yet")}, In: Span{1<<28 + 15, pattern(1, 10, 490)}},
		{ID: 0x2222, Record: []byte("failed"), Fate: Failed, Out: Span{Start: 1}, In: Span{Start: 2}},
		{ID: 0x3333, Record: []byte("closed"), Fate: Closed, Out: Span{Start: 3}, In: Span{Start: 4}},
	}}
	if got := recovered(t, undump(t, string(golden))); !reflect.DeepEqual(got, want) {
		t.Errorf("the golden journal reads as %+v", got)
	}
}

func TestErrorThatACallConsumesIsNeverForgotten(t *testing.T) {
	for name, call := range map[string]func(*Entry, int) error{
		"Read":     func(e *Entry, fd int) error { _, err := e.Read(fd, 10); return err },
		"ReadLast": func(e *Entry, fd int) error { _, err := e.ReadLast(fd, 10); return err },
		"Check": func(e *Entry, fd int) error {
			return e.Check(func() error { _, err := unix.Read(fd, make([]byte, 1)); return err })
		},
	} {
		t.Run(name, func(t *testing.T) {
			j, file := newJournal(t, 1<<20)
			own, app := socketPair(t)
			var e Entry
			j.Begin(&e, 7, 0, 0)
			e.Save([]byte("record"))
			_, err := e.Write(own, [][]byte{[]byte("unread")})
			must(t, errors.Join(err, unix.Dup3(j.FD(), app, unix.O_CLOEXEC))) // closes it, which is a reset
			beforeStore = func() {
				polled := []unix.PollFd{{Fd: int32(own)}}
				_, _ = unix.Poll(polled, 0)
				if polled[0].Revents == unix.POLLHUP && recovered(t, file).Connections[0].Fate == Open {
					t.Error("the socket has lost its error, and is recovered as open")
				}
			}
			err = call(&e, own)
			beforeStore = nil
			if fate := recovered(t, file).Connections[0].Fate; !errors.Is(err, unix.ECONNRESET) || fate != Failed {
				t.Errorf("got %v and fate %d, want a reset and Failed", err, fate)
			}
		})
	}
}

func TestJournalThatIsVoidOrOfAnotherVersionIsRefused(t *testing.T) {
	j, file := newJournal(t, 1<<20)
	must(t, Void(file))
	if _, err := Recover(file); !errors.Is(err, ErrVoid) {
		t.Errorf("got %v, want ErrVoid", err)
	}
	j.SetValid(true)
	recovered(t, file)
	order.PutUint32(j.header[atVersion:], 2)
	if _, err := Recover(file); err == nil || !strings.Contains(err.Error(), "version 2") {
		t.Errorf("got %v, want an error that names the version", err)
	}
	if err := file.Truncate(0); !errors.Is(err, unix.EPERM) {
		t.Errorf("a holder that shrinks the file gets %v, want EPERM", err)
	}
}

func TestOnlyTheLatestEndingsAreKept(t *testing.T) {
	j, file := newJournal(t, 1<<20)
	for code := range uint64(maxEndings + 5) {
		j.NoteEnding(Ending{Code: code})
	}
	endings := recovered(t, file).Endings
	for _, e := range endings {
		if e.Code < 5 {
			t.Errorf("ending %d is still there", e.Code)
		}
	}
	if len(endings) != maxEndings {
		t.Errorf("%d endings, want %d", len(endings), maxEndings)
	}
}

func allocatedBytes(t *testing.T, file *os.File) int {
	var info unix.Stat_t
	must(t, unix.Fstat(int(file.Fd()), &info))
	return int(info.Blocks) * 512
}

func TestMemoryStaysBoundedAndIsGivenBack(t *testing.T) {
	const limitBytes, slackBytes = 8 << 20, 256 << 10
	j, file := newJournal(t, limitBytes)
	if os.Getpagesize() != pageBytes {
		t.Skip("blocks that share a page are not given back")
	}
	// Each size of block in turn takes most of the limit.
	for _, sizeBytes := range []int{4 << 10, 16 << 10, 64 << 10, 4 << 10, 64 << 10} {
		entries, data := make([]Entry, limitBytes*3/4/sizeBytes), make([]byte, sizeBytes)
		for i := range entries {
			j.Begin(&entries[i], uint64(i), 0, 0)
			copy(entries[i].In.addBlock(sizeBytes).data(), data)
		}
		if got := allocatedBytes(t, file); got < limitBytes*3/4 || got > limitBytes+slackBytes || got > j.ResidentBytes()+slackBytes {
			t.Errorf("with blocks of %d bytes the file takes %d, and %d are reported", sizeBytes, got, j.ResidentBytes())
		}
		for i := range entries {
			entries[i].Free()
		}
	}
	if j.Trim(); allocatedBytes(t, file) < limitBytes/2 {
		t.Error("memory that was in use a moment ago has been given back")
	}
	j.Trim()
	j.Trim()
	if got := allocatedBytes(t, file); got > slackBytes || j.ResidentBytes() > slackBytes {
		t.Errorf("an idle journal takes %d bytes, and reports %d", got, j.ResidentBytes())
	}
}

func TestLimitOnFileSizeCostsOnlyTheProtection(t *testing.T) {
	var old unix.Rlimit
	must(t, unix.Getrlimit(unix.RLIMIT_FSIZE, &old))
	for _, limitBytes := range []uint64{0, headerBytes, headerBytes + segmentBytes} {
		t.Run(fmt.Sprint(limitBytes), func(t *testing.T) {
			own, app := socketPair(t)
			data := pattern(1, 0, segmentBytes)
			var e Entry
			// The test's own output may go to a file, so the limit is lifted before any.
			must(t, unix.Setrlimit(unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: limitBytes, Max: old.Max}))
			defer unix.Setrlimit(unix.RLIMIT_FSIZE, &old) //nolint:errcheck // It was allowed before.
			j, file := newJournal(t, 1<<30)
			j.Begin(&e, 7, 0, 0)
			e.In.Append(data)
			must(t, unix.Setrlimit(unix.RLIMIT_FSIZE, &old))

			if err := j.Problem(); err == nil || !strings.Contains(err.Error(), "ulimit -f") {
				t.Errorf("the problem is %v, want one with the remedy", err)
			}
			j.SetValid(true)
			if _, err := Recover(file); err == nil {
				t.Error("a journal that lacks a part is recovered")
			}
			got := make([]byte, 64<<10)
			for rest := data; len(rest) > 0; {
				n, err := e.Write(own, [][]byte{e.In.Peek(0)})
				must(t, err)
				e.In.Drop(n)
				if m, _ := unix.Read(app, got); m != n || !bytes.Equal(got[:n], rest[:n]) {
					t.Fatalf("wrong bytes, %d before the end", len(rest))
				}
				rest = rest[n:]
			}
		})
	}
}
