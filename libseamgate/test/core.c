// One end of a channel, driven through standard input and output by the differential test in e2e/clib.
//
// A packet is seven little-endian u64s and a payload: what, flags, offset, ack, limit, the time, and the payload's
// size. what is a frame's kind, or one of the commands. Each packet is answered with frames, and then a STATE.
#include "channel.h"
#include "check.h"

enum { NEW = 256, ASK, WRITE, READ, TICK, CUT, CLOSE, BYTES, STATE };

static struct channel channel;
static size_t appetite; // how much more the owner reads

static void emit(uint64_t what, uint64_t flags, uint64_t offset, uint64_t ack, uint64_t limit, struct slice payload) {
	const uint64_t numbers[] = {what, flags, offset, ack, limit, 0, payload.size};
	uint8_t head[sizeof numbers];
	for (size_t i = 0; i < COUNT(numbers); i++)
		store_le(head + 8 * i, 8, numbers[i]);
	fwrite(head, sizeof head, 1, stdout);
	if (payload.size > 0)
		fwrite(payload.at, payload.size, 1, stdout);
}

static void send_frame(struct channel *c, struct frame *f) {
	(void)c;
	emit(f->kind, f->flags, f->offset, f->ack, f->limit, f->payload);
}

static size_t take(struct channel *c, struct slice bytes) {
	(void)c;
	bytes.size = MIN(bytes.size, appetite);
	appetite -= bytes.size;
	emit(BYTES, 0, 0, 0, 0, bytes);
	return bytes.size;
}

static void obey(uint64_t what, const struct frame *f, int64_t now) {
	static struct pool pool;
	static struct quota quota = {.limit_bytes = 64 * MIB};
	struct terms terms;
	switch (what) {
	case NEW:
		if (channel.send) {
			channel.has_path = false;
			channel_end(&channel, END_CLOSED, "");
			channel_release(&channel);
		}
		CHECK(quota.used_bytes == 0 && terms_parse(&terms, f->payload) &&
		      channel_init(&channel, &terms, f->flags, &quota, &pool));
		channel.send = send_frame;
		channel.take = take;
		appetite = 0;
		break;
	case ASK: channel_ask(&channel, now); break;
	case WRITE:
		channel_write(&channel, f->payload.at, f->payload.size);
		channel.out.wanting = f->flags;
		break;
	case READ:
		appetite += f->offset;
		while (appetite > 0 && channel.in.unread.size > 0)
			queue_drop(&channel.in.unread, take(&channel, queue_peek(&channel.in.unread, 0)));
		break;
	case TICK: channel_tick(&channel, now, false); break;
	case CUT: channel_detached(&channel, &(struct reason){.code = f->offset}, now); break;
	case CLOSE: channel_end(&channel, END_CLOSED, ""); break;
	case FRAME_OPEN:
	case FRAME_RESUME:
		CHECK(terms_parse(&terms, f->payload) && channel_admit(&channel, f->kind, &terms) == ADMITTED);
		channel_attach(&channel, f, &terms, now);
		break;
	default: channel_receive(&channel, f, now);
	}
}

int main(void) {
	static uint8_t head[7 * 8], payload[32 * MIB];
	while (fread(head, sizeof head, 1, stdin) == 1) {
		struct frame f = {head[0],
		                  head[8],
		                  0,
		                  load_le(head + 16, 8),
		                  load_le(head + 24, 8),
		                  load_le(head + 32, 8),
		                  {payload, load_le(head + 48, 8)}};
		int64_t now = (int64_t)load_le(head + 40, 8);
		CHECK(f.payload.size <= sizeof payload && fread(payload, 1, f.payload.size, stdin) == f.payload.size);
		obey(load_le(head, 8), &f, now);
		channel_transmit(&channel, now);
		uint64_t flags = channel.phase | channel.ending.code << 2 | (uint64_t)channel_delivered(&channel) << 5;
		emit(STATE, flags, channel_room(&channel), channel.in.received, channel.reach_bytes,
		     slice_of(channel.ending.text));
		fflush(stdout);
	}
	return 0;
}
