#include "channel.h"

#include <inttypes.h>

// A path that is full may have what it moves in QUEUE_TIME, between these two. More would only lengthen its queues.
#define STEADY_FLIGHT_BYTES (256 * KIB)
#define BULK_FLIGHT_BYTES (896 * KIB)
#define QUEUE_TIME (4 * MILLISECOND)
#define SHORT_PATH_TIME MILLISECOND

static size_t unacknowledged(const struct outgoing *out) { return out->kept.size - out->retained_bytes; }

uint64_t flow_bound(const struct outgoing *out) { return MIN(out->limit, out->acked + out->flight.size_bytes); }

size_t channel_room(const struct channel *c) {
	uint64_t bound = flow_bound(&c->out);
	return c->phase == FLOWING && bound > c->out.written ? (size_t)(bound - c->out.written) : 0;
}

void channel_write(struct channel *c, const void *bytes, size_t size) {
	if (c->phase == ENDED)
		return;
	if (!queue_append(&c->out.kept, bytes, size))
		channel_end(c, END_ABORTED, "out of memory");
	else
		c->out.written += size;
	c->out.wanting = false;
}

bool channel_forget(struct channel *c, uint64_t offset) {
	struct outgoing *out = &c->out;
	uint64_t first = out->acked - out->retained_bytes;
	if (offset < first || offset > out->acked)
		return false;
	queue_drop(&out->kept, (size_t)(offset - first));
	out->retained_bytes -= (size_t)(offset - first);
	return true;
}

static size_t grown_flight(const struct outgoing *out) {
	size_t size = out->flight.size_bytes, grown = out->cautious ? size + MAX(size / 8, FLOOR_BYTES) : 2 * size;
	if (out->latest_trip > 2 * out->least_trip) {
		size_t fit = (size_t)at_most((uint64_t)size * QUEUE_TIME / (uint64_t)out->latest_trip, BULK_FLIGHT_BYTES);
		fit = MAX(fit, STEADY_FLIGHT_BYTES);
		return MIN(grown, MAX(size - size / 8, fit));
	}
	if (out->least_trip > 0 && out->least_trip < SHORT_PATH_TIME)
		return MIN(grown, MAX(size + size / 8, BULK_FLIGHT_BYTES));
	return grown;
}

void flow_halve(struct outgoing *out) {
	reservation_resize(&out->flight, out->flight.size_bytes / 2, unacknowledged(out));
	out->round_end = out->next;
	out->slowed = out->cautious = true;
}

static bool acknowledge(struct channel *c, uint64_t ack, uint64_t limit, int64_t now) {
	struct outgoing *out = &c->out;
	if (ack < out->acked || ack > out->sent) {
		char text[160];
		FORMAT(text, "the far endpoint acknowledged offset %" PRIu64 ", outside %" PRIu64 " to %" PRIu64, ack,
		       out->acked, out->sent);
		channel_end(c, END_ABORTED, text);
		return false;
	}
	out->limit = limit;
	if (ack == out->acked)
		return true;
	if (out->retaining)
		out->retained_bytes += (size_t)(ack - out->acked);
	else
		queue_drop(&out->kept, (size_t)(ack - out->acked));
	out->acked = ack;
	out->next = MAX(out->next, ack);
	if (out->timed_offset && ack >= out->timed_offset) {
		out->timed_offset = 0;
		out->latest_trip = now - out->timed_at;
		if (out->least_trip == 0 || out->latest_trip < out->least_trip)
			out->least_trip = out->latest_trip;
	}
	if (ack >= out->round_end) {
		reservation_resize(&out->flight, out->limited && !out->slowed ? grown_flight(out) : out->flight.size_bytes,
		                   unacknowledged(out));
		out->round_end = out->next;
		out->limited = out->slowed = false;
	}
	return true;
}

// Goes back to what the far endpoint has, for a new path. Its limit may be lower than on the last one.
bool flow_restart(struct channel *c, const struct frame *frame, int64_t now) {
	struct outgoing *out = &c->out;
	if (!acknowledge(c, frame->ack, frame->limit, now))
		return false;
	out->next = out->asked_at = frame->ack;
	out->starved_at = out->timed_offset = 0;
	out->least_trip = out->latest_trip = 0;
	return true;
}

// Puts the next frame's worth of the stream in frame, and counts it as sent.
static void take_next(struct outgoing *out, struct frame *frame, int64_t now) {
	uint64_t bound = flow_bound(out);
	if (out->next < MIN(bound, out->written)) {
		frame->payload = queue_peek(&out->kept, out->retained_bytes + (size_t)(out->next - out->acked));
		frame->payload.size = (size_t)MIN(frame->payload.size, bound - out->next);
		out->next += frame->payload.size;
	}
	out->sent = MAX(out->sent, out->next);
	if (out->next >= bound && (out->wanting || out->next < out->written)) {
		if (bound < out->limit) {
			out->limited = true;
		} else if (out->starved_at != out->limit) {
			out->starved_at = out->limit;
			frame->flags |= FLAG_STARVED;
		}
	}
	bool urgent = out->asked_at < out->urgent_at && out->urgent_at <= out->next;
	if (!out->probe && !urgent && out->next - MAX(out->asked_at, out->acked) < out->flight.size_bytes / 4)
		return;
	frame->flags |= FLAG_ACK_NOW;
	out->asked_at = out->next;
	out->probe = false;
	if (frame->payload.size > 0 && !out->timed_offset) {
		out->timed_offset = out->next;
		out->timed_at = now;
	}
}

static uint64_t consumed(const struct incoming *in) { return in->received - in->unread.size; }

// A wider window helps only if the reader keeps up; otherwise it is a longer queue.
static bool should_grow(const struct incoming *in) { return in->starved && in->unread.size == 0; }

static bool news_due(const struct incoming *in) {
	return in->ack_due || should_grow(in) || consumed(in) + in->window.size_bytes * 3 / 4 >= in->limit;
}

static uint64_t advertise(struct incoming *in) {
	size_t size = in->window.size_bytes;
	if (should_grow(in)) {
		size *= 2;
		in->starved = false;
	}
	reservation_resize(&in->window, size, (size_t)(in->limit - consumed(in)));
	in->limit = MAX(in->limit, consumed(in) + in->window.size_bytes);
	in->acked = in->received;
	in->ack_due = false;
	return in->limit;
}

// Nothing is in flight on a new path, so this is the one moment at which a limit can be taken back.
uint64_t flow_first_limit(struct channel *c) {
	c->in.limit = c->in.received;
	return advertise(&c->in);
}

void channel_transmit(struct channel *c, int64_t now) {
	while (c->phase == FLOWING) {
		struct frame frame = {.kind = FRAME_DATA, .offset = c->out.next, .ack = c->in.received};
		take_next(&c->out, &frame, now);
		if (frame.payload.size == 0 && !frame.flags && !news_due(&c->in))
			return;
		frame.limit = advertise(&c->in);
		c->send(c, &frame);
	}
}

static bool fits_stream(struct channel *c, const struct frame *frame) {
	const struct incoming *in = &c->in;
	char text[160];
	if (frame->flags & FLAG_FIN)
		COPY(text, "the far endpoint ended a stream of records");
	else if (frame->payload.size > 0 && frame->offset != in->received)
		FORMAT(text, "the far endpoint sent offset %" PRIu64 " where %" PRIu64 " was due", frame->offset, in->received);
	else if (frame->payload.size > in->limit - in->received)
		FORMAT(text, "the far endpoint sent past the limit %" PRIu64, in->limit);
	else
		return true;
	channel_end(c, END_ABORTED, text);
	return false;
}

void flow_receive(struct channel *c, const struct frame *frame, int64_t now) {
	struct incoming *in = &c->in;
	if (c->phase != FLOWING) {
		channel_end(c, END_ABORTED, "the far endpoint sent data before the accept");
		return;
	}
	c->watch.heard = c->confirmed = true;
	if (!acknowledge(c, frame->ack, MAX(frame->limit, c->out.limit), now) || !fits_stream(c, frame))
		return;
	in->ack_due |= (frame->flags & FLAG_ACK_NOW) != 0;
	in->starved |= (frame->flags & FLAG_STARVED) != 0;
	if (frame->payload.size == 0)
		return;
	in->received += frame->payload.size;
	size_t taken = in->unread.size == 0 ? c->take(c, frame->payload) : 0;
	if (!queue_append(&in->unread, frame->payload.at + taken, frame->payload.size - taken))
		channel_end(c, END_ABORTED, "out of memory");
}
