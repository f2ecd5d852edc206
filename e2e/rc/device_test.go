//go:build lab

package rc

import (
	"fmt"
	"testing"
)

func TestAFabricLetsGoOfARemovedDeviceAndOpensOnTheNext(t *testing.T) {
	s := newScene(t)
	near, far := s.startRaw(s.a, 7), s.startRaw(s.b, 7)
	near.do("call", near.do("dial", far.address), 10)

	near.tell("wait")
	mend := s.removeDevice(s.a) // returns only when no process holds the device
	s.wantText(near.result(), "rxe0 was removed")
	_, err := near.try("open", s.a.IP, 7)
	s.wantText(fmt.Sprint(err), "no RDMA device")

	mend()
	near.reopen()
	near.do("call", near.do("dial", far.address), 10)
	far.do("call", far.do("dial", near.address), 10)
}

// There is no link in this test: once its interface has gone down under one,
// Soft-RoCE may connect no program again.
func TestAFabricEndsWithItsPortAndOpensWhenThatIsBack(t *testing.T) {
	s := newScene(t)
	near := s.startRaw(s.a, 7)
	mend := s.disturb(s.a, "ip link set eth0 down", "ip link set eth0 up")
	s.wantText(near.do("wait"), "rxe0 is down")
	_, err := near.try("open", s.a.IP, 7)
	s.wantText(fmt.Sprint(err), "rxe0 is down")

	mend()
	near.reopen()
	near.do("call", near.do("dial", s.startRaw(s.b, 7).address), 10)
}
