package presence

import (
	"bytes"
	"encoding/hex"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/seamgate/seamgate/internal/ident"
	"github.com/seamgate/seamgate/internal/rundir"
)

// format1 is a header, and a slot that expects blocks until 2^40 ms. These bytes
// and the offsets below are released, and in docs/names.md.
const format1 = "53474c4f434b530a" + "01000000" + "00000000" +
	"000102030405060708090a0b0c0d0e0f" + "101112131415161718191a1b1c1d1e1f" + "00000000000000000000000000000000" +
	"e3d521929b02ac63" + "0000000000010000"

func goldenFile(t *testing.T) []byte {
	t.Helper()
	start, err := hex.DecodeString(format1)
	must(t, err)
	return append(start, make([]byte, 4160-len(start))...)
}

func TestFormat1IsWrittenAndReadByteForByte(t *testing.T) {
	t.Parallel()
	golden, dir := goldenFile(t), runDir(t)
	h, deadline := header{id: ident.ID(golden[16:]), boot: ident.ID(golden[32:])}, time.UnixMilli(1<<40)
	must(t, os.WriteFile(rundir.InstancesFile(dir), h.encode(), 0o600))
	f, err := open(dir)
	must(t, err)
	defer f.Close()
	must(t, f.expect("blocks", time.UnixMilli(1), deadline))
	written, err := os.ReadFile(rundir.InstancesFile(dir))
	must(t, err)
	if !bytes.Equal(written, golden) {
		t.Errorf("wrote %d bytes that start with %x", len(written), written[:80])
	}
	if got, err := f.header(); got != h || err != nil || !f.Expected(deadline.Add(-time.Millisecond)).Has("blocks") {
		t.Errorf("read %+v, error %v", got, err)
	}
	if got := h.fileID(0x0100, 0xff).String(); got != "0000020304050607f7090a0b0c0d0e0f" {
		t.Errorf("the file id is %s", got)
	}
}

func TestFormat1HasItsLocksAtFixedOffsets(t *testing.T) {
	t.Parallel()
	dir := runDir(t)
	f := startGateway(t, dir)
	startChild(t, dir, nil).proof(t)
	for what, offset := range map[string]int64{
		"the instance":  0x2100e0c0a0806040,
		"the busy byte": 0x69b92393ee300000,
		"epoch 1":       0x69b92393ee300001,
	} {
		if held, err := f.held(offset, offset); held != offset {
			t.Errorf("%s is not locked at %#x (error %v)", what, offset, err)
		}
	}
}

func TestABadFileIsLeftAloneAndNamedWithTheRemedy(t *testing.T) {
	t.Parallel()
	holding := func(contents []byte) func(string) error {
		return func(path string) error { return os.WriteFile(path, contents, 0o600) }
	}
	later := goldenFile(t)
	later[versionOffset] = 2
	good := runDir(t)
	startGateway(t, good)
	for name, c := range map[string]struct {
		make    func(path string) error
		problem string
	}{
		"text":           {holding([]byte("hello")), "not a Seamgate lock file"},
		"cut short":      {holding(goldenFile(t)[:40]), "cut short, at 40 bytes"},
		"a later format": {holding(later), "has format 2"},
		"a directory":    {func(path string) error { return os.Mkdir(path, 0o700) }, "not a regular file"},
		"a pipe":         {func(path string) error { return syscall.Mkfifo(path, 0o600) }, "not a regular file"},
		"a symlink":      {func(path string) error { return os.Symlink(rundir.InstancesFile(good), path) }, "not a regular file"},
	} {
		dir := runDir(t)
		path := rundir.InstancesFile(dir)
		must(t, c.make(path))
		f, createErr := Create(dir, 0o600)
		i := NewInstance(dir, ident.New())
		proof, lockErr := i.Lock()
		_, takeErr := i.Take("blocks", Plain)
		for _, err := range []error{createErr, lockErr, takeErr} {
			if err == nil || errors.Is(err, ErrHeld) || !strings.Contains(err.Error(), c.problem) || !strings.Contains(err.Error(), path+": ") ||
				!strings.Contains(err.Error(), "remove it") {
				t.Errorf("%s: %v", name, err)
			}
		}
		if !proof.IsZero() || f.Claimed("blocks") || f.Expected(time.Now()).Has("blocks") || !f.ID().IsZero() {
			t.Errorf("%s proves something", name)
		}
	}
}

func TestAGatewayReplacesAFileThatAPowerCutLeftBlank(t *testing.T) {
	t.Parallel()
	for _, sizeBytes := range []int{0, fileBytes} {
		dir := runDir(t)
		must(t, os.WriteFile(rundir.InstancesFile(dir), make([]byte, sizeBytes), 0o600))
		f := startGateway(t, dir)
		if _, proof := attach(t, dir); proof.File != f.ID() {
			t.Errorf("%d zeros: the library has file %v, the gateway %v", sizeBytes, proof.File, f.ID())
		}
	}
}

func TestNoPrefixOfAHeaderIsAccepted(t *testing.T) {
	t.Parallel()
	golden := goldenFile(t)
	for n := range headerBytes {
		if _, err := parseHeader(golden[:n]); err == nil {
			t.Errorf("%d bytes were accepted", n)
		}
	}
}

func TestTheFileHasTheClassesOfTheSocket(t *testing.T) {
	t.Parallel()
	dir := runDir(t)
	for socket, want := range map[os.FileMode]os.FileMode{0o600: 0o600, 0o660: 0o660, 0o620: 0o660, 0o755: 0o600, 0o777: 0o666} {
		f, err := Create(dir, socket)
		must(t, err)
		info, err := f.file.Stat()
		must(t, errors.Join(err, f.Close()))
		if info.Mode() != want {
			t.Errorf("socket mode %v gives %v, want %v", socket, info.Mode(), want)
		}
	}
}

func TestLibrariesThatMakeTheFileAtOnceAllGetTheSame(t *testing.T) {
	t.Parallel()
	dir := runDir(t)
	must(t, os.WriteFile(rundir.LinkSocket(dir), nil, 0o600))
	var ids [16]ident.ID
	var racers sync.WaitGroup
	for n := range ids {
		racers.Go(func() {
			f, err := join(dir)
			ids[n] = f.ID()
			if err = errors.Join(err, f.Close()); err != nil {
				t.Error(err)
			}
		})
	}
	racers.Wait()
	for _, id := range ids {
		if id != ids[0] {
			t.Fatalf("the files are %v", ids)
		}
	}
	if left, _ := filepath.Glob(dir + "/.instances-*"); len(left) > 0 {
		t.Errorf("left %q behind", left)
	}
}
