package descriptors

import (
	"testing"
	"testing/synctest"
	"time"
)

func fill(a *Account, p Party) {
	for a.Room(p) > 0 {
		a.Add(p, 1)
	}
}

func TestTheFiguresOfTheManual(t *testing.T) {
	for _, c := range []struct{ limit, pool, reserve, sockets int }{
		{256, 16, 7, 110}, {1024, 64, 36, 508}, {4096, 256, 150, 2104}, {65536, 256, 1024, 61412},
	} {
		a := &Account{FixedLimit: c.limit}
		fill(a, Sockets)
		if pool, reserve, sockets := poolSize(c.limit), a.Room(Clients), a.Held(Sockets); pool != c.pool || reserve != c.reserve || sockets != c.sockets {
			t.Errorf("got a pool of %d, a reserve of %d and %d sockets; want %+v", pool, reserve, sockets, c)
		}
	}
}

func TestEachPartyHasItsReserveInWhateverOrderTheyCome(t *testing.T) {
	const limit, shared, reserve = 256, 124, 7
	for _, order := range [][3]Party{
		{Peers, Clients, Sockets}, {Peers, Sockets, Clients}, {Clients, Peers, Sockets},
		{Clients, Sockets, Peers}, {Sockets, Peers, Clients}, {Sockets, Clients, Peers},
	} {
		a, total := &Account{FixedLimit: limit}, 0
		for _, p := range order {
			fill(a, p)
			if total += a.Held(p); a.Held(p) < reserve {
				t.Errorf("in the order %v, party %d got %d", order, p, a.Held(p))
			}
		}
		if total != shared {
			t.Errorf("in the order %v they hold %d, want %d", order, total, shared)
		}
	}
}

func TestLinksThatEndKeepTheirDescriptorsForAMinute(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := &Account{FixedLimit: 256}
		a.Add(Peers, 40)
		a.Expect(Clients, 30)
		fill(a, Sockets)
		for range 40 {
			a.Add(Peers, -1)
		}
		if s, p, c := a.Room(Sockets), a.Room(Peers), a.Room(Clients); s != 0 || p < 40 || c < 30 {
			t.Errorf("there is room for %d of sockets, %d of peers and %d of clients", s, p, c)
		}
		time.Sleep(keepTime)
		if got := a.Room(Sockets); got != 70 {
			t.Errorf("after a minute sockets have room for %d, want 70", got)
		}
	})
}
