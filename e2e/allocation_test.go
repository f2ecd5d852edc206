//go:build !race

// The race detector makes pools drop what they are given.

package e2e

import (
	"testing"

	"github.com/seamgate/seamgate/client"
	"github.com/seamgate/seamgate/e2e/harness"
)

func TestACallIntoABufferAllocatesNothing(t *testing.T) {
	cluster := clusterOver(t, "tcp")
	cluster.UseKey()
	near, far := cluster.Start("near"), cluster.Start("far")
	cluster.WaitMembers()
	far.Echo("echo")
	c, ctx := near.Attach(), client.WithMetadata(harness.Context(t), "trace", "4bf9")
	request, reply := noise(1, 4<<10), make([]byte, 8<<10)
	parts := [][]byte{request[:16], request}
	for _, target := range []string{"echo@far", "echo@*"} {
		allocations := testing.AllocsPerRun(500, func() {
			_, err := c.CallInto(ctx, target, request, reply)
			noError(t, err)
			_, err = c.CallV(ctx, target, parts, reply)
			noError(t, err)
		})
		if allocations > 0 {
			t.Errorf("two calls to %s allocate %v times", target, allocations)
		}
	}
}
