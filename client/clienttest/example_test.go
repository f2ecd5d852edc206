package clienttest_test

import (
	"context"
	"testing"

	"github.com/seamgate/seamgate/client/clienttest"
)

// The test calls a service on another node, through a restart of that node's gateway.
func ExampleNewCluster() {
	_ = func(t *testing.T) { // func TestMyService
		cluster := clienttest.NewCluster(t, "a", "b")
		echo := func(_ context.Context, req []byte) ([]byte, error) { return req, nil }
		if err := cluster.Attach("b").Handle("echo", echo); err != nil {
			t.Fatal(err)
		}
		caller := cluster.Attach("a")

		cluster.Stop("b")
		cluster.Start("b")
		if reply, err := caller.Call(t.Context(), "echo@b", []byte("hello")); err != nil || string(reply) != "hello" {
			t.Fatalf("got %q, %v", reply, err)
		}
	}
}
