#include "channel.h"

#define MIN_RETRY_DELAY (2 * MILLISECOND)
#define MAX_RETRY_DELAY (250 * MILLISECOND)
#define MIN_SHED_DELAY (20 * MILLISECOND)
// A request that a gateway held for this long has had its back-off.
#define HELD_LONG (500 * MILLISECOND)
#define IDLE_WINDOW_AGE (5 * SECOND)

// Shrinks an idle channel to its fair share of the quota, and gives back its empty buffers.
static void reclaim(struct channel *c, int64_t now) {
	uint64_t moved = c->out.written + c->in.received - c->in.unread.size;
	if (moved != c->watch.moved_bytes) {
		c->watch.moved_bytes = moved;
		c->watch.moved_at = now;
	}
	if (now - c->watch.moved_at < IDLE_WINDOW_AGE || c->phase != FLOWING)
		return;
	reservation_resize(&c->out.flight, c->out.flight.size_bytes, c->out.kept.size - c->out.retained_bytes);
	if (c->out.kept.size == 0)
		queue_free(&c->out.kept);
	if (c->in.unread.size > 0)
		return;
	queue_free(&c->in.unread);
	if (c->in.window.held_bytes > INITIAL_BYTES && c->in.window.held_bytes > 4 * reservation_share(&c->in.window))
		channel_detach(c, "an idle window is given back", now);
}

void channel_tick(struct channel *c, int64_t now, bool owner_waits) {
	struct watch *w = &c->watch;
	int64_t window = c->terms.resume_window;
	if (c->phase == ENDED)
		return;
	if (w->heard || !w->waiting)
		w->quiet_since = now;
	w->heard = false;
	w->waiting = owner_waits || c->phase != FLOWING || !channel_delivered(c) || c->out.wanting;
	if (w->waiting && now - w->quiet_since >= window) {
		char text[NOTICE_TEXT_BYTES], length[48];
		text_duration(length, sizeof length, window);
		FORMAT(text, "no answer within the resume window of %s%s%s", length, c->obstacle.text[0] ? ": " : "",
		       c->obstacle.text);
		channel_end(c, END_EXPIRED, text);
		return;
	}
	if (w->waiting && now - MAX(w->quiet_since, w->probed_at) >= MIN(window / 8, SECOND)) {
		c->out.probe = true;
		w->probed_at = now;
	}
	c->in.ack_due |= c->in.acked != c->in.received;
	reclaim(c, now);
}

// The first try is immediate, since most paths end because a better one is ready. The channel's id keeps shed senders
// apart.
void watch_back_off(struct channel *c, int64_t now) {
	struct watch *w = &c->watch;
	if (now - w->asked_at >= HELD_LONG)
		w->failures = 0;
	w->retry_at = now;
	if (c->obstacle.code == DETACH_SHED)
		w->retry_at += MIN_SHED_DELAY * (1 + c->terms.channel.bytes[0] % 4);
	else if (w->failures > 0)
		w->retry_at += MIN(MIN_RETRY_DELAY << (w->failures - 1), MAX_RETRY_DELAY);
	w->failures = MIN(w->failures + 1, 8);
}
