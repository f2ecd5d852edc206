// A client that calls, sends and serves, while its far ends send any records and frames. Each call must end exactly
// once.
#include "check.h"
#include "client.h"

static uint8_t block[40000];

// The far end of a channel accepts it, or sends the next bytes of its stream, or any frame.
static void far_end(struct attachment *a, struct conn *c, const uint8_t *step) {
	const struct channel *channel = &c->channel;
	struct frame f = {.kind = FRAME_DATA,
	                  .path = c->by_path.key,
	                  .offset = channel->in.received,
	                  .ack = channel->out.sent,
	                  .limit = channel->out.sent + 256 * (uint64_t)step[7]};
	uint8_t bytes[HEADER_BYTES + WHOLE_BYTES + 1] = {0};
	struct builder out = BUILDER(bytes);
	if (channel->phase != FLOWING) {
		struct terms terms = channel->terms;
		terms.instance.bytes[0] = 1 + step[2] % 2;
		terms.token.bytes[0] = 1;
		terms.record_max = 1 + step[3] % 2;
		terms_encode(&terms, &out);
		f.kind = FRAME_ACCEPT;
	} else if (step[0] % 16 < 6) {
		struct header h = {step[2] % 10, step[3] % 5, step[4] < 250 ? step[4] % 4 : WHOLE_BYTES + 1, step[5] % 16,
		                   step[6]};
		header_encode(&h, bytes);
		out.size = HEADER_BYTES + (header_long(&h) ? 0 : h.length);
	} else {
		f.kind = step[2] % 9;
		put_raw(&out, step + 3, 4);
		out.size = f.kind == FRAME_NOTE ? 8 : step[7] % 5;
	}
	f.payload = built(&out);
	attachment_frame(a, &f);
}

static void open_channel(struct attachment *a, const uint8_t *step, uint64_t path) {
	uint8_t bytes[MAX_TERMS_BYTES];
	struct builder out = BUILDER(bytes);
	terms_encode(&(struct terms){.service = "s",
	                             .channel = {{1, step[1] % 4}},
	                             .generation = path,
	                             .kind = KIND_RECORDS,
	                             .record_min = 1,
	                             .record_max = 1 + step[2] % 2},
	             &out);
	attachment_frame(a, &(struct frame){.kind = FRAME_OPEN, .path = path, .limit = step[3], .payload = built(&out)});
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
	sg_client *c;
	sg_service *s;
	CHECK(sg_open(&(struct sg_options){.size = sizeof(struct sg_options), .dir = "/nonexistent"}, &c) == 0 &&
	      sg_serve(c, "s", NULL, NULL, &s) == 0);
	s->state = HOLDING;
	s->granted = true;
	// A link that is not up drops what it is sent, and no chore dials another.
	struct link link;
	struct attachment a;
	link_init(&link, &c->pool, -1, &(struct handshake){.dialler = true});
	attachment_init(&a, endpoint_of_client(c), &link, (struct id){0});
	sg_request *held[64];
	size_t held_count = 0, calls = 0;
	sg_op op = 0;
	for (const uint8_t *step = data; step + 8 <= data + size; step += 8) {
		struct iovec part = {block, step[1] < 200 ? step[1] : sizeof block};
		size_t skip = step[1] % 4;
		const struct sg_event *events[4];
		switch (step[0] % 16) {
		case 8: open_channel(&a, step, 2 + (uint64_t)(step - data)); break;
		case 9: calls += sg_call(c, "t@b", &part, 1, NULL, NULL, &op) == 0; break;
		case 10: sg_send(c, "t@b", &part, 1, NULL); break;
		case 11: step[1] % 2 ? sg_cancel(c, op) : sg_flush(c, NULL, SG_FOREVER, NULL, &op); break;
		case 12:
			if (held_count > 0)
				CHECK(sg_reply_lent(held[--held_count], &part, 1, NULL) == 0);
			break;
		case 13:
			if (step[1] < 32)
				handlers_leave(&s->handlers, HANDING_OVER);
			break;
		case 14:
		case 15:
			c->chores_at = NEVER;
			for (int i = 0, count = held_count < 60 ? sg_poll(c, events, 4) : 0; i < count; i++) {
				if (events[i]->type == SG_EVENT_CALL || events[i]->type == SG_EVENT_MESSAGE)
					held[held_count++] = events[i]->request;
				if (events[i]->type == SG_EVENT_REPLY)
					CHECK(calls-- > 0);
			}
			break;
		default:
			EACH(conn, &endpoint_of_client(c)->conns, struct conn, node) {
				if (conn->via && skip-- == 0)
					far_end(&a, conn, step);
			}
		}
	}
	attachment_end(&a, false, "");
	routes_close(c);
	EACH(notice, &c->records.ready, struct notice, node)
		calls -= notice->kind == NOTICE_OP && OWNER(notice, struct op, notice)->event.type == SG_EVENT_REPLY;
	CHECK(calls == 0);
	sg_close(c);
	return 0;
}
