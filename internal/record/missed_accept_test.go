package record

import (
	"testing"
	"time"

	"github.com/seamgate/seamgate/compat"
	"github.com/seamgate/seamgate/internal/channel"
)

// The opener's next Open waits for a successor, which may start only when this instance has gone.
func TestAServiceThatLeavesDoesNotWaitForAnOpenerThatMissedItsAccept(t *testing.T) {
	opener := newTarget(t)
	call := opener.call(NewCaller(opener.Endpoint, target, &opener.Quota), "a")
	open := opener.Sent()[0]
	opener.Feed(*channel.DetachFrame(open.Path, channel.Broken, "cut"))
	again := opener.Sent()[0]

	f := newServiceOf(t, 2)
	f.end(channel.Closed, 0)
	open.Path, again.Path = 4, 6
	f.Feed(open, *channel.DetachFrame(open.Path, channel.Broken, "cut"))
	f.leave(HandingOver)
	f.Pass(time.Second)
	inquiry := f.Sent()[0]
	path := inquiry.Path
	inquiry.Path = 2
	opener.Feed(inquiry)
	answer := opener.Sent()[0]
	answer.Path = path
	if f.Feed(answer); !f.settled() || f.service.Doubt() != nil || channel.IsGone(&answer) || call.dones != 0 {
		t.Fatalf("settled is %v with %v, and the call has %v", f.settled(), f.service.Doubt(), call.Err)
	}
	f.Feed(again)
	if sent := f.Sent(); len(sent) != 1 || sent[0].Kind != compat.Detach {
		t.Fatalf("an Open that crossed with the withdrawal is not told to ask again: %v", sent)
	}
}
