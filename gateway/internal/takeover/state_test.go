package takeover

import (
	"context"
	"errors"
	"strings"
	"testing"
)

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Fatalf("got %v, want %q", err, text)
	}
}

func mustAdmit(t *testing.T, s *state, pid int) *attempt {
	t.Helper()
	a, err := s.admit(pid)
	if err != nil {
		t.Fatal(err)
	}
	return a
}

// reserved returns a state in which an upgrade has started process pid.
func reserved(t *testing.T, pid int) (*state, *attempt) {
	t.Helper()
	s := new(state)
	a, err := s.reserve(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	a.pid = pid
	return s, a
}

func TestOneAttemptGoesOnAtATime(t *testing.T) {
	s := new(state)
	first := mustAdmit(t, s, 10)
	for _, pid := range []int{11, 10, 0} {
		_, err := s.admit(pid)
		wantError(t, err, "in progress, by process 10")
	}
	_, err := s.reserve(t.Context())
	wantError(t, err, "in progress, by process 10")

	s.conclude(first, outcome{err: errors.New("failed")})
	second := mustAdmit(t, s, 11)
	s.decided(11)
	s.conclude(second, outcome{})
	_, err = s.admit(12)
	wantError(t, err, "has won: process 11")
}

func TestAReservationAdmitsItsOwnProcessOnce(t *testing.T) {
	s, a := reserved(t, 10)
	_, err := s.admit(11)
	wantError(t, err, "in progress, by process 10")
	if mustAdmit(t, s, 10) != a {
		t.Fatal("the process got another attempt than the one reserved for it")
	}
	_, err = s.admit(10)
	wantError(t, err, "in progress")

	// Until the upgrade has killed its process, that may hold copies of the sockets.
	s.conclude(a, outcome{err: errors.New("failed")})
	_, err = s.admit(11)
	wantError(t, err, "in progress")
	s.release()
	mustAdmit(t, s, 11)
}

func TestAProcessOfAnotherPIDNamespaceMatchesNoReservation(t *testing.T) {
	s, _ := reserved(t, 0)
	_, err := s.admit(0)
	wantError(t, err, "in progress")
}

func TestRevokingShutsOutOnlyAProcessThatHasNotConnected(t *testing.T) {
	s, a := reserved(t, 10)
	if !a.revoke() {
		t.Fatal("too late, though nothing had connected")
	}
	_, err := s.admit(10)
	wantError(t, err, "in progress")

	s, a = reserved(t, 10)
	mustAdmit(t, s, 10)
	if a.revoke() {
		t.Fatal("in time, though the process had connected")
	}
}

func TestAnUpgradeHearsOnlyTheFirstCheckOfItsOwnProcess(t *testing.T) {
	s, a := reserved(t, 10)
	s.checked(11, outcome{err: errors.New("a stranger's")})
	s.checked(10, outcome{err: errors.New("the first")})
	s.checked(10, outcome{err: errors.New("the second")})
	if len(a.outcomes) != 1 {
		t.Fatal("the upgrade heard nothing")
	}
	wantError(t, (<-a.outcomes).err, "the first")

	mustAdmit(t, s, 10)
	if s.checked(10, outcome{}); len(a.outcomes) > 0 {
		t.Error("a check passed for the outcome of a takeover")
	}
}

func TestTheEndInterruptsAnAttemptAndWaitsForIt(t *testing.T) {
	s := new(state)
	a := mustAdmit(t, s, 10)
	s.end()
	if cause := context.Cause(a.ctx); !errors.Is(cause, errStopping) || s.finished() {
		t.Fatalf("cause %v, finished %v", cause, s.finished())
	}
	if s.conclude(a, outcome{err: errStopping}); !s.finished() {
		t.Fatal("not finished after the attempt")
	}
	_, err := s.admit(11)
	wantError(t, err, "stopping")
}
