package replacement

import (
	"fmt"
	"io"
	"os/exec"
	"slices"
	"strings"

	"github.com/seamgate/seamgate/e2e/harness"
	"github.com/seamgate/seamgate/e2e/internal/journal"
)

// forever is work that ends only when the test says so.
const forever = "1h"

// actor is a process of e2e/internal/actor, whose manual lists the commands.
type actor struct {
	*harness.Process
	stage    *stage
	name     string
	commands io.Writer
	lanes    int
}

// launch starts an actor on the library of build. It obeys once it has attached.
func (s *stage) launch(name string, g *harness.Gateway, build harness.Build, flags ...string) *actor {
	s.t.Helper()
	args := append([]string{"-dir", g.Dir, "-name", name, "-journal", s.path}, flags...)
	cmd := exec.Command(build.Program(s.t, "./e2e/internal/actor"), args...)
	if s.actors++; g.User != 0 {
		harness.Isolate(s.t, cmd, g.User+s.actors, g.User)
	}
	commands, err := cmd.StdinPipe()
	noError(s.t, err)
	return &actor{Process: harness.Start(s.t, name, cmd), stage: s, name: name, commands: commands}
}

// attach is launch, and waits until the actor has attached.
func (s *stage) attach(name string, g *harness.Gateway, build harness.Build, flags ...string) *actor {
	s.t.Helper()
	a := s.launch(name, g, build, flags...)
	a.want(journal.Attached)
	return a
}

// instance attaches an actor to b, on today's library.
func (s *stage) instance(name string) *actor {
	s.t.Helper()
	return s.attach(name, s.b, harness.Today(s.t))
}

// callers attaches one actor for each way to the service: from another node, over
// a direct link, and through the service's own gateway.
func (s *stage) callers() []*actor {
	s.t.Helper()
	today := harness.Today(s.t)
	return []*actor{s.attach("far", s.a, today), s.attach("direct", s.b, today), s.attach("relayed", s.b, today, "-relay-only")}
}

func (a *actor) tell(words ...string) {
	a.stage.t.Helper()
	_, err := fmt.Fprintln(a.commands, strings.Join(words, " "))
	noError(a.stage.t, err)
}

// has reports whether the actor has noted an event of that kind which await has not taken.
func (a *actor) has(kind journal.Kind) bool { return a.find(kind) >= 0 }

func (a *actor) find(kind journal.Kind) int {
	return slices.IndexFunc(a.stage.news, func(e journal.Event) bool { return e.Who == a.name && e.Kind == kind })
}

// await takes the actor's next event of a kind, and returns its error's text.
func (a *actor) await(kind journal.Kind) string {
	s := a.stage
	s.t.Helper()
	s.until(fmt.Sprintf("the event %q of %s", kind, a.name), func() error {
		if !a.has(kind) {
			return fmt.Errorf("the others are %v", s.news)
		}
		return nil
	})
	at := a.find(kind)
	detail := s.news[at].Detail
	s.news = slices.Delete(s.news, at, at+1)
	return detail
}

// want is await for an event whose error mentions all of parts, or that has none.
func (a *actor) want(kind journal.Kind, parts ...string) {
	a.stage.t.Helper()
	if got := a.await(kind); harness.Mentions(got, parts...) != nil || len(parts) == 0 && got != "" {
		a.stage.t.Fatalf("%s %s with the error %q, want %q", a.name, kind, got, parts)
	}
}

// work sets how long handlers take, and has those that run return.
func (a *actor) work(duration string) *actor {
	a.stage.t.Helper()
	a.tell("work", duration)
	a.want(journal.Obeyed)
	return a
}

// serve takes the name, which must be free.
func (a *actor) serve() *actor {
	a.stage.t.Helper()
	a.tell("serve", "plain")
	a.want(journal.Offered)
	return a
}

// run starts a lane toward the service, and returns its name. A count of 0 has no end.
func (a *actor) run(sort string, count int) string {
	a.stage.t.Helper()
	return a.runTo(target, sort, count)
}

func (a *actor) runTo(target, sort string, count int) string {
	a.stage.t.Helper()
	a.lanes++
	lane := fmt.Sprintf("%s/%d-%s", a.name, a.lanes, sort)
	a.tell("run", sort, lane, target, fmt.Sprint(count))
	return lane
}

// runAll starts a lane of each sort at each caller.
func runAll(callers []*actor, count int, sorts ...string) (lanes []string) {
	for _, caller := range callers {
		for _, sort := range sorts {
			lanes = append(lanes, caller.run(sort, count))
		}
	}
	return lanes
}

// finish waits until every lane of the callers has had its last verdict.
func finish(callers ...*actor) {
	for _, caller := range callers {
		caller.tell("finish")
	}
	for _, caller := range callers {
		caller.want(journal.Finished)
	}
}
