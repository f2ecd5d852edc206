package loglimit

import (
	"slices"
	"sync"
	"time"
)

// Limiter allows Burst lines at once for each key, so that a flood under one
// key hides nothing under another. Keys are never forgotten, so they must come
// from a small set. It is safe for concurrent use, and must not be copied.
type Limiter[Key comparable] struct {
	Burst int
	// Period is how long a line counts against Burst.
	Period time.Duration
	// Gradual starts a line's Period only when that of the line before is over. A
	// lasting flood then gets one line for each Period, and not Burst of them.
	Gradual bool

	mu    sync.Mutex
	byKey map[Key]*history
}

type history struct {
	counted    []line // at most Burst, oldest first
	suppressed int
}

type line struct {
	subject string
	expires time.Time
}

// Allow says whether a line may be logged now, and if so how many lines of its
// key were suppressed since the last one.
func (l *Limiter[Key]) Allow(key Key, now time.Time) (suppressed int, ok bool) {
	return l.allow(key, "", false, now)
}

// AllowOnce is Allow, but it also suppresses a line while an earlier one with
// the same key and subject still counts.
func (l *Limiter[Key]) AllowOnce(key Key, subject string, now time.Time) (suppressed int, ok bool) {
	return l.allow(key, subject, true, now)
}

func (l *Limiter[Key]) allow(key Key, subject string, once bool, now time.Time) (suppressed int, ok bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	h := l.historyLocked(key)
	h.counted = slices.DeleteFunc(h.counted, func(old line) bool { return !now.Before(old.expires) })
	repeat := once && slices.ContainsFunc(h.counted, func(old line) bool { return old.subject == subject })
	if repeat || len(h.counted) >= l.Burst {
		h.suppressed++
		return 0, false
	}
	start := now
	if l.Gradual && len(h.counted) > 0 {
		start = h.counted[len(h.counted)-1].expires
	}
	h.counted = append(h.counted, line{subject, start.Add(l.Period)})
	suppressed, h.suppressed = h.suppressed, 0
	return suppressed, true
}

func (l *Limiter[Key]) historyLocked(key Key) *history {
	if l.byKey == nil {
		l.byKey = make(map[Key]*history)
	}
	if l.byKey[key] == nil {
		l.byKey[key] = new(history)
	}
	return l.byKey[key]
}
