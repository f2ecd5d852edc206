//go:build lab && rc && cgo && linux

package rc

import "testing"

func TestSendsAreInlineOnlyUpToTheSizeThatWasGranted(t *testing.T) {
	const grantedBytes = 32
	from, to := open(t, Config{}), open(t, Config{})
	defer limitInline(grantedBytes)()
	near, far := connect(t, from, to)
	defer drop(near, far)

	batch := make([][]byte, 1)
	for _, sizeBytes := range []int{grantedBytes, grantedBytes + 1, 256, 257} {
		if near.Reserve(sizeBytes) == nil {
			t.Fatalf("there is no room for %d bytes", sizeBytes)
		}
		if near.Commit(sizeBytes); !near.Flush() {
			t.Fatalf("sending %d bytes: %v", sizeBytes, near.WaitWritable())
		}
		_, err := far.Recv(batch)
		must(t, err)
		if len(batch[0]) != sizeBytes {
			t.Errorf("%d bytes arrived as %d", sizeBytes, len(batch[0]))
		}
		far.Release()
	}
	if got := near.(*link).queue.inlineBytes(); got > grantedBytes {
		t.Errorf("up to %d bytes go inline", got)
	}
}
