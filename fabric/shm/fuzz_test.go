package shm

import (
	"encoding/binary"
	"errors"
	"testing"
)

// FuzzScribbledRing runs both ends of a ring while a script writes over it.
// Each step is eight bytes: an action, a pad byte, a place and a value.
func FuzzScribbledRing(f *testing.F) {
	const (
		put = iota
		get
		setTail
		setHead
		setLength
		setWord
		actions
	)
	script := func(steps ...[3]uint32) (b []byte) {
		for _, s := range steps {
			b = binary.LittleEndian.AppendUint32(binary.LittleEndian.AppendUint32(b, s[0]|s[1]<<16), s[2])
		}
		return b
	}
	type step = [3]uint32
	large, take := step{put, 0, 30000}, step{get}
	f.Add(script(large, large, take, large, take, take))
	f.Add(script(large, step{setLength, 0, 0}, take))
	f.Add(script(large, large, step{setLength, 0, 40000}, take))
	f.Add(script(step{put, 0, 1}, step{setLength, 0, 100}, take))
	f.Add(script(large, step{setLength, 0, wrapMark}, take))
	f.Add(script(large, large, take, large, step{setLength, 0, 20000}, take))
	f.Add(script(large, step{setTail, 0, 3}, take))
	f.Add(script(large, step{setTail, 0, 1 << 20}, take))
	f.Add(script(large, take, step{setTail, 0, 0}, take))
	f.Add(script(large, large, step{setHead, 0, 1 << 30}, large))
	f.Add(script(large, large, step{setHead, 0, 29999}, large, take, take))

	f.Fuzz(func(t *testing.T, steps []byte) {
		view := ringOf(make([]byte, segmentBytes(minRingBytes)), serverToClient)
		limitBytes := messageLimitBytes(minRingBytes)
		w, r := writer{ring: view}, reader{ring: view, maxMessageBytes: uint32(limitBytes)}
		scribbled := false
		for ; len(steps) >= 8; steps = steps[8:] {
			place, value := binary.LittleEndian.Uint16(steps[2:]), binary.LittleEndian.Uint32(steps[4:])
			action := steps[0] % actions
			scribbled = scribbled || action > get
			var err error
			switch action {
			case put:
				err = fuzzPut(t, &w, 1+int(value)%limitBytes)
			case get:
				err = fuzzGet(t, &r)
			case setTail:
				view.tail.Store(uint64(place)<<48 | uint64(value))
			case setHead:
				view.head.Store(uint64(place)<<48 | uint64(value))
			case setLength:
				binary.NativeEndian.PutUint32(view.data[r.offset(r.taken):], value)
			case setWord:
				binary.NativeEndian.PutUint32(view.data[place&^3:], value)
			}
			if err != nil {
				if !scribbled || !errors.Is(err, ErrProtocol) {
					t.Fatalf("scribbled: %v, error: %v", scribbled, err)
				}
				return
			}
		}
	})
}

func fuzzPut(t *testing.T, w *writer, sizeBytes int) error {
	buf, err := w.reserve(sizeBytes)
	if buf == nil {
		return err
	}
	if w.released > w.published || cap(buf) != sizeBytes {
		t.Fatalf("lent %d bytes for %d, with %d of %d released", cap(buf), sizeBytes, w.released, w.published)
	}
	w.commit(sizeBytes)
	w.publish()
	return nil
}

func fuzzGet(t *testing.T, r *reader) error {
	batch, before, tail := make([][]byte, 8), r.taken, r.tail.Load()
	n, err := r.take(batch)
	for _, message := range batch[:n] {
		if len(message) == 0 || cap(message) > int(r.maxMessageBytes) {
			t.Fatalf("lent a message of %d bytes", len(message))
		}
	}
	if n > 0 && (r.taken > tail || tail-before > r.sizeBytes()) {
		t.Fatalf("read from %d to %d with the tail at %d", before, r.taken, tail)
	}
	if n == 0 && err == nil && r.ready() {
		t.Fatal("no message, no error and no sleep: Recv would spin for ever")
	}
	r.release()
	return err
}
