package relay

import (
	"maps"
	"time"

	"github.com/seamgate/seamgate/internal/channel"
	"github.com/seamgate/seamgate/internal/ident"
)

// askAgainTime is well above the time in which an opener asks again and is
// answered. A channel that has been silent for so long waits here no more.
const askAgainTime = 5 * time.Second

// waits follows the channels that keep asking to resume and get no route. Each
// request lasts a second at most, so the table of paths cannot tell for how long.
type waits struct {
	byChannel map[ident.ID]wait
	sweptAt   time.Duration
}

type wait struct {
	since, last time.Duration
	stuck       bool
}

// turnedAway notes a request to resume, made at asked, that got no route. It
// reports true once for a wait that has taken half of the channel's resume window.
// It follows at most limit channels.
func (ws *waits) turnedAway(terms *channel.Terms, asked, now time.Duration, limit int) (nowStuck bool) {
	w, known := ws.byChannel[terms.Channel]
	if !known && len(ws.byChannel) >= limit {
		return false
	}
	if !known || asked-w.last >= askAgainTime {
		w = wait{since: asked}
	}
	nowStuck = !w.stuck && now-w.since >= terms.ResumeWindow/2
	w.last, w.stuck = now, w.stuck || nowStuck
	if ws.byChannel == nil {
		ws.byChannel = make(map[ident.ID]wait)
	}
	ws.byChannel[terms.Channel] = w
	return nowStuck
}

// sweep forgets the channels that have stopped asking.
func (ws *waits) sweep(now time.Duration) {
	if now-ws.sweptAt < askAgainTime {
		return
	}
	ws.sweptAt = now
	maps.DeleteFunc(ws.byChannel, func(_ ident.ID, w wait) bool { return now-w.last >= askAgainTime })
	if len(ws.byChannel) == 0 {
		ws.byChannel = nil
	}
}
