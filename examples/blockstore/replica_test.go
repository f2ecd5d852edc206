package main

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestAReplicaRefusesLateWritesBadRequestsAndDamagedBlocks(t *testing.T) {
	file, err := os.Create(filepath.Join(t.TempDir(), "blocks"))
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	r := &replica{file: file}
	want := func(msg, reply []byte, problem string) {
		t.Helper()
		got, err := r.handle(t.Context(), msg)
		if !bytes.Equal(got, reply) || (err == nil) != (problem == "") || err != nil && !strings.Contains(err.Error(), problem) {
			t.Fatalf("got %.8q and error %v, want %.8q and %q", got, err, reply, problem)
		}
	}
	read := request{block: 3}.joined()
	older, newer := bytes.Repeat([]byte("o"), blockBytes), bytes.Repeat([]byte("n"), blockBytes)

	want(read, make([]byte, blockBytes), "")
	want(request{3, 2, newer}.joined(), nil, "")
	want(request{3, 1, older}.joined(), nil, "newer version")
	want(read, newer, "")
	want(request{block: 4}.joined(), make([]byte, blockBytes), "")
	want(read[1:], nil, "neither a read nor a write")
	want(request{block: maxBlocks}.joined(), nil, "there is no block")

	if _, err := file.WriteAt([]byte("x"), 3*slotBytes+dataOffset); err != nil {
		t.Fatal(err)
	}
	want(read, nil, "damaged")
	want(request{3, 1, older}.joined(), nil, "")
	want(read, older, "")
}

func (r request) joined() []byte { return bytes.Join(r.parts(), nil) }
