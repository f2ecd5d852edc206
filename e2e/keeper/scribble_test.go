package keeper

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"os"
	"syscall"
	"testing"

	"github.com/seamgate/seamgate/e2e/harness"
)

// A scribble changes a copy of the journal, which holds each of unsent. It returns
// how many connections must be cut at least, and at most.
type scribble func(journal []byte, unsent [][]byte, random *rand.Rand) (least, most int)

var scribbles = map[string]scribble{
	"nothing": func([]byte, [][]byte, *rand.Rand) (int, int) { return 0, 0 },
	"one bit of one stream": func(journal []byte, unsent [][]byte, random *rand.Rand) (int, int) {
		journal[bytes.Index(journal, unsent[0])+random.IntN(len(unsent[0]))] ^= 1
		return 1, 1
	},
	"zeros": func(journal []byte, unsent [][]byte, _ *rand.Rand) (int, int) {
		clear(journal)
		return len(unsent), len(unsent)
	},
	"noise behind the first page": func(journal []byte, unsent [][]byte, random *rand.Rand) (int, int) {
		for i := 4 << 10; i < len(journal); i++ {
			journal[i] = byte(random.Uint32())
		}
		return len(unsent), len(unsent)
	},
	"a bit here and there": func(journal []byte, unsent [][]byte, random *rand.Rand) (int, int) {
		for i, old := range journal {
			if old != 0 && random.IntN(2*stepBytes) == 0 {
				journal[i] ^= 1 << random.IntN(8)
			}
		}
		return 0, len(unsent)
	},
}

func TestLong_AScribbledJournalResetsConnectionsAndChangesNoByte(t *testing.T) {
	t.Parallel()
	seed := newSeed(t)
	together := harness.NewTogether(t, len(scribbles))
	defer together.Wait()
	for name, scribble := range scribbles {
		together.Run(name, func(t *testing.T) {
			b, routes := startBed(t, "--heartbeat", "0")
			pairs := connectEach(routes[0], routes[1], routes[0], routes[1], routes[0], routes[1])
			waitHeld(t, b.near, len(pairs))
			b.far.Freeze()
			var unsent [][]byte
			for _, p := range pairs {
				unsent = append(unsent, p.client.send()[:64])
			}
			path := b.near.Keeper.Descriptors("/memfd:")[0]
			read := func() []byte {
				journal, err := os.ReadFile(path)
				noError(t, err)
				return journal
			}
			harness.Eventually(t, "the bytes to be in the journal", func() error {
				journal := read()
				for _, sent := range unsent {
					if !bytes.Contains(journal, sent) {
						return errors.New("some are not")
					}
				}
				return nil
			})
			b.near.Status() // waits for a read that is under way, which has no checksum yet
			kill(b.near.Process, b.far.Process)

			journal := read()
			least, most := scribble(journal, unsent, rand.New(rand.NewPCG(seed, 0)))
			file, err := os.OpenFile(path, os.O_WRONLY, 0)
			noError(t, err)
			_, err = file.Write(journal)
			noError(t, errors.Join(err, file.Close()))

			b.near.Start()
			// A damaged entry no longer names its channel, so the far end waits out its window.
			b.far.Start("--resume-window", "5s")
			cut := 0
			for _, p := range pairs {
				if err := p.server.tryReceive(); err == nil {
					finish(p)
				} else if cut++; p.server.isCut(err) {
					p.client.wantCut()
				} else {
					t.Fatalf("the server's stream ended with %v", err)
				}
			}
			if cut < least || cut > most {
				t.Fatalf("%d connections were cut, want %d to %d", cut, least, most)
			}
			fresh := connectEach(routes...)
			b.near.Restart(syscall.SIGKILL)
			finish(fresh...)
			waitHeld(t, b.near, 0)
		})
	}
}
