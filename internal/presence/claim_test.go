package presence

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/seamgate/seamgate/internal/rundir"
)

func TestANamePassesFromHolderToSuccessor(t *testing.T) {
	t.Parallel()
	dir := runDir(t)
	gateway := startGateway(t, dir)
	rival, _ := attach(t, dir)
	first := claim(t, dir, Standby)
	wantHeld(t, rival, Plain, Standby)
	other, err := rival.Take("other", Standby)
	must(t, err)
	other.Release()

	second := claim(t, dir, Replace)
	if first.Epoch() != 1 || second.Epoch() != 2 || !first.Superseded() || second.Superseded() || !second.Supersedes() {
		t.Fatalf("epoch %d does not supersede epoch %d", second.Epoch(), first.Epoch())
	}
	first.Drop()
	if second.Supersedes() || first.Superseded() {
		t.Error("a dropped claim still has a rank")
	}
	second.Release()
	if gateway.Claimed("blocks") {
		t.Error("the name is claimed by one that only finishes its work")
	}
	wantHeld(t, rival, Standby)
	claim(t, dir, Plain).Release()
	first.Release()
	claim(t, dir, Standby)
}

func TestRacingClaimsNeverShareANameOrAnEpoch(t *testing.T) {
	t.Parallel()
	for _, modes := range [][]Mode{{Plain, Plain, Standby, Standby}, {Replace, Replace, Replace, Replace}} {
		dir := runDir(t)
		startGateway(t, dir)
		var epochs sync.Map
		var holders atomic.Int32
		var racers sync.WaitGroup
		for _, mode := range modes {
			i, _ := attach(t, dir)
			racers.Go(func() {
				for won := 0; won < 200; runtime.Gosched() {
					c, err := i.Take("blocks", mode)
					if errors.Is(err, ErrHeld) {
						continue
					} else if err != nil {
						t.Error(err)
						return
					}
					won++
					if _, twice := epochs.LoadOrStore(c.Epoch(), true); twice || holders.Add(1) > 1 && mode != Replace {
						t.Errorf("mode %d got epoch %d beside another holder", mode, c.Epoch())
					}
					runtime.Gosched()
					holders.Add(-1)
					epochs.Delete(c.Epoch())
					c.Release()
				}
			})
		}
		racers.Wait()
	}
}

func TestTheLastEpochIsAnErrorWithARemedy(t *testing.T) {
	t.Parallel()
	dir := runDir(t)
	must(t, startGateway(t, dir).lock(exclusive, nameOffset("blocks")+maxEpoch-1))
	last := claim(t, dir, Replace)
	i, _ := attach(t, dir)
	if _, err := i.Take("blocks", Replace); last.Epoch() != maxEpoch || !errors.Is(err, ErrEpochsSpent) || !strings.Contains(err.Error(), "stop it once") {
		t.Errorf("after epoch %d: %v", last.Epoch(), err)
	}
}

func TestAClaimFollowsAWipe(t *testing.T) {
	t.Parallel()
	dir := runDir(t)
	startGateway(t, dir)
	holder := claim(t, dir, Plain)
	standby, _ := attach(t, dir)
	if renewed, err := holder.Renew(); renewed || err != nil {
		t.Fatalf("with no wipe: renewed %t, error %v", renewed, err)
	}
	next := wipe(t, dir)
	wantHeld(t, standby, Plain, Standby)
	if renewed, err := holder.Renew(); !renewed || err != nil || holder.File() != next.ID() || !next.Claimed("blocks") {
		t.Fatalf("after a wipe: renewed %t, error %v", renewed, err)
	}

	holder.Drop()
	last := wipe(t, dir)
	_, err := holder.Renew()
	must(t, err)
	if last.Claimed("blocks") || next.Claimed("blocks") {
		t.Error("a dropped claim has an epoch again")
	}
	newcomer, _ := attach(t, dir)
	wantHeld(t, newcomer, Standby)
	holder.Release()
	c, err := standby.Take("blocks", Standby)
	must(t, err)
	c.Release()
}

func TestAClaimThatLostTheNameInEitherFileIsNotRenewed(t *testing.T) {
	t.Parallel()
	dir := runDir(t)
	startGateway(t, dir)
	first, second := claim(t, dir, Plain), claim(t, dir, Replace)
	wipe(t, dir)
	if _, err := first.Renew(); !errors.Is(err, ErrHeld) {
		t.Errorf("superseded before the wipe: %v", err)
	}
	claim(t, dir, Plain)
	if _, err := second.Renew(); !errors.Is(err, ErrHeld) {
		t.Errorf("overtaken after the wipe: %v", err)
	}
}

func TestPollingDoesNotRefillADirectoryThatIsBeingRemoved(t *testing.T) {
	t.Parallel()
	dir := runDir(t)
	startGateway(t, dir)
	holder := claim(t, dir, Plain)
	i, _ := attach(t, dir)
	must(t, errors.Join(os.WriteFile(rundir.LinkSocket(dir), nil, 0o600), os.Remove(rundir.InstancesFile(dir))))
	_, renewErr := holder.Renew()
	_, takeErr := i.Take("other", Plain)
	if !errors.Is(renewErr, fs.ErrNotExist) || !errors.Is(takeErr, fs.ErrNotExist) {
		t.Errorf("Renew: %v; Take: %v", renewErr, takeErr)
	}
}

func TestASuccessorIsExpectedUntilItComesOrItsTimeIsUp(t *testing.T) {
	t.Parallel()
	dir := runDir(t)
	startGateway(t, dir)
	holder := claim(t, dir, Plain)
	must(t, holder.ExpectSuccessor(time.Hour))
	holder.Release()

	gateway := startGateway(t, dir)
	expected := func() bool { return gateway.Expected(time.Now()).Has("blocks") }
	if !expected() || gateway.Expected(time.Now()).Has("other") || gateway.Expected(time.Now().Add(2*time.Hour)).Has("blocks") {
		t.Fatal("the note is not for that name and that hour")
	}
	successor := claim(t, dir, Standby)
	if !successor.ClearExpected() || expected() || successor.ClearExpected() {
		t.Fatal("the successor did not clear the note exactly once")
	}

	next := claim(t, dir, Replace)
	former, _ := attach(t, dir)
	must(t, errors.Join(successor.ExpectSuccessor(time.Hour), former.ExpectSuccessor("blocks", time.Hour)))
	if expected() {
		t.Error("a successor is expected although it is there")
	}
	successor.Release()
	next.Release()
	must(t, former.ExpectSuccessor("blocks", time.Hour))
	if !expected() {
		t.Error("an instance that has given the name up cannot expect a successor")
	}
}

func TestSlotsAreBoundedAndUsedAgainWhenTheyExpire(t *testing.T) {
	t.Parallel()
	f, now := startGateway(t, runDir(t)), time.Now()
	soon, later := now.Add(time.Minute), now.Add(time.Hour)
	for i := range slotCount {
		must(t, f.expect(fmt.Sprint("name", i), now, soon))
	}
	must(t, f.expect("name7", now, later))
	if err := f.expect("more", now, later); err == nil || !strings.Contains(err.Error(), "all 256 slots") {
		t.Fatalf("one too many: %v", err)
	}
	must(t, f.expect("more", soon, later))
	if e := f.Expected(soon); !e.Has("more") || !e.Has("name7") || e.Has("name1") {
		t.Errorf("the expectations are %v", e)
	}
}
