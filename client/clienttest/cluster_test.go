package clienttest_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"runtime"
	"strings"
	"testing"

	"go.uber.org/goleak"

	"github.com/seamgate/seamgate/client"
	"github.com/seamgate/seamgate/client/clienttest"
	"github.com/seamgate/seamgate/internal/admin"
	"github.com/seamgate/seamgate/internal/testbed"
)

func TestMain(m *testing.M) {
	// memberlist leaves a probe to run out after its shutdown.
	goleak.VerifyTestMain(m, goleak.IgnoreAnyFunction("github.com/hashicorp/memberlist.(*Memberlist).probeNode"))
}

func TestACallThatIsUnderWayOutlastsAStopOfEveryGateway(t *testing.T) {
	t.Parallel()
	nodes := []string{"a", "b", "c"}
	cluster := clienttest.NewCluster(t, nodes...)
	begun, finish, replies := make(chan struct{}), make(chan struct{}), make(chan string)
	if err := cluster.Attach("c").Handle("who", func(ctx context.Context, _ []byte) ([]byte, error) {
		close(begun)
		<-finish
		return []byte(client.CallerOf(ctx).Node), nil
	}); err != nil {
		t.Fatal(err)
	}
	caller, ctx := cluster.Attach("b"), testbed.Context(t)
	go func() {
		reply, err := caller.Call(ctx, "who@c", nil)
		replies <- fmt.Sprint(string(reply), " ", err)
	}()
	testbed.Receive(t, begun)
	for _, node := range nodes {
		cluster.Stop(node)
		if _, err := (admin.Remote{Dir: cluster.Dir(node)}).Status(ctx); err == nil {
			t.Errorf("the gateway of %s still answers", node)
		}
	}
	close(finish)
	for _, node := range nodes {
		cluster.Start(node)
		cluster.Start(node)
	}
	if got := testbed.Receive(t, replies); got != "b <nil>" {
		t.Errorf("the call gave %s", got)
	}
	if status, err := (admin.Remote{Dir: cluster.Dir("b")}).Status(ctx); err != nil || len(status.Links) == 0 || !status.Links[0].Encrypted {
		t.Errorf("the links are %+v, %v", status.Links, err)
	}
}

func TestTheEndOfATestLeavesNothingBehind(t *testing.T) {
	t.Parallel()
	var dir string
	var c *client.Client
	t.Run("user", func(t *testing.T) {
		cluster := clienttest.NewCluster(t, "a", "b")
		dir, c = cluster.Dir("a"), cluster.Attach("a")
		cluster.Stop("b")
	})
	if _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("the run directory: %v", err)
	}
	if _, err := c.Call(testbed.Context(t), "echo", nil); !errors.Is(err, client.ErrClosed) {
		t.Errorf("the client: %v", err)
	}
}

// failing keeps the message that would have failed a test.
type failing struct {
	testing.TB
	message chan string
}

func (f failing) Fatal(args ...any) { f.Fatalf("%s", fmt.Sprint(args...)) }

func (f failing) Fatalf(format string, args ...any) {
	f.message <- fmt.Sprintf(format, args...)
	runtime.Goexit()
}

func TestAMistakeFailsTheTestWithItsRemedy(t *testing.T) {
	t.Parallel()
	for want, mistake := range map[string]func(testing.TB){
		"name at least one":       func(t testing.TB) { clienttest.NewCluster(t) },
		`"a" is named twice`:      func(t testing.TB) { clienttest.NewCluster(t, "a", "a") },
		`starting node "a b"`:     func(t testing.TB) { clienttest.NewCluster(t, "a b") },
		`no node "z": use one of`: func(t testing.TB) { clienttest.NewCluster(t, "a").Stop("z") },
		"Start it before Attach": func(t testing.TB) {
			cluster := clienttest.NewCluster(t, "a")
			cluster.Stop("a")
			cluster.Attach("a")
		},
	} {
		f := failing{TB: t, message: make(chan string, 1)}
		go func() {
			defer close(f.message)
			mistake(f)
		}()
		if got := testbed.Receive(t, f.message); !strings.Contains(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
