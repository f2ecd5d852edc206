package membership

import (
	"fmt"
	"reflect"
	"sync"
	"testing"
)

func TestGossipFlowsAtEachStepOfAKeyRotation(t *testing.T) {
	a := boot(t, "a", gossiping, keyed(key(1)))
	b := boot(t, "b", gossiping, keyed(key(1)), seededBy(a.port.address))
	converge(t, a, b)
	for pass, keys := range [][][]byte{{key(1), key(2)}, {key(2), key(1)}, {key(2)}} {
		for i, n := range []*node{a, b} {
			if err := n.SetKeys(keys); err != nil {
				t.Fatal(err)
			}
			updateAndAwait(t, a, b, fmt.Sprintf("2.%d.%d", pass, i))
			updateAndAwait(t, b, a, fmt.Sprintf("2.%d.%d", pass, i))
		}
	}
	stale := boot(t, "stale", keyed(key(1)), seededBy(a.port.address))
	stale.awaitJoined(t)
	if stale.Seeds()[0].Joined || a.list.NumMembers() != 2 {
		t.Error("the removed key still works")
	}
	converge(t, a, boot(t, "fresh", keyed(key(2)), seededBy(a.port.address)))
}

func TestTheRingHoldsExactlyTheKeysLastSet(t *testing.T) {
	k := must(newKeyring("test", nil))
	public := k.ring.GetKeys()
	var reading sync.WaitGroup
	defer reading.Wait()
	for _, keys := range [][][]byte{{key(1), key(2), key(3)}, {key(1), key(3)}, {key(3), key(1), key(4)}, {key(5)}} {
		held := k.ring.GetKeys()
		reading.Go(func() { _ = fmt.Sprint(held) }) // as memberlist does, for the race detector
		if err := k.set(keys); err != nil || !reflect.DeepEqual(k.ring.GetKeys(), keys) {
			t.Fatalf("set %v: holds %v, error %v", keys, k.ring.GetKeys(), err)
		}
	}
	wantError(t, k.set([][]byte{key(6), {1}}), "gossip key 2 has 1 bytes")
	if !reflect.DeepEqual(k.ring.GetKeys(), [][]byte{key(5)}) {
		t.Error("a refused set changed the ring")
	}
	if err := k.set(nil); err != nil || !reflect.DeepEqual(k.ring.GetKeys(), public) {
		t.Errorf("with no keys: holds %v, error %v", k.ring.GetKeys(), err)
	}
}
