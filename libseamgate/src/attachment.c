#include "endpoint.h"

void attachment_init(struct attachment *a, struct endpoint *e, struct link *link, struct id peer) {
	*a = (struct attachment){.endpoint = e, .link = link, .peer = peer};
	if (id_zero(peer)) {
		e->gateway = a;
		e->gateway_count++;
	} else if (link->handshake.dialler) {
		list_append(&e->direct, &a->node);
	}
	EACH(c, &e->conns, struct conn, node)
		conn_touch(c);
}

void attachment_end(struct attachment *a, bool died, const char *text) {
	struct endpoint *e = a->endpoint;
	struct reason why = reason_of(DETACH_BROKEN, text);
	if (e->gateway == a)
		e->gateway = NULL;
	list_remove(&a->node);
	EACH(c, &e->conns, struct conn, node) {
		if (c->inquiry.via == a)
			c->inquiry.via = NULL;
		if (c->via != a)
			continue;
		if (died && c->channel.phase == FLOWING)
			channel_end(&c->channel, END_ABORTED, text);
		channel_detached(&c->channel, &why, e->now);
		conn_unbind(c);
		conn_change(c);
	}
	table_free(&a->paths);
	table_free(&a->inquiries);
}

void attachment_answer(struct attachment *a, uint8_t kind, uint64_t path, uint64_t ack, const struct reason *why) {
	uint8_t bytes[MAX_REASON_BYTES];
	struct builder out = BUILDER(bytes);
	reason_encode(why, &out);
	link_send(a->link, &(struct frame){.kind = kind, .path = path, .ack = ack, .payload = built(&out)});
}

static void turn_down(struct attachment *a, uint8_t kind, uint64_t path, uint64_t code, const char *text) {
	struct reason why = reason_of(code, text);
	// For a channel that was closed, how much had arrived is not remembered.
	attachment_answer(a, kind, path, kind == FRAME_END && code == END_CLOSED ? UINT64_MAX : 0, &why);
}

static void take_path(struct attachment *a, struct conn *c, const struct frame *frame, const struct terms *terms) {
	channel_detach(&c->channel, "the channel has a later path", a->endpoint->now);
	conn_unbind(c);
	conn_bind(c, a, frame->path);
	channel_attach(&c->channel, frame, terms, a->endpoint->now);
	conn_change(c);
}

static void move(struct attachment *a, struct conn *c, const struct frame *frame, const struct terms *terms) {
	switch (channel_admit(&c->channel, frame->kind, terms)) {
	case STALE_PATH:
		turn_down(a, FRAME_DETACH, frame->path, DETACH_BROKEN, "a later path of this channel has been seen");
		break;
	case WRONG_TOKEN: turn_down(a, FRAME_END, frame->path, END_UNKNOWN, "the resume token does not match"); break;
	case ADMITTED: take_path(a, c, frame, terms); break;
	}
}

static void admit(struct attachment *a, const struct frame *frame, struct terms *terms) {
	uint8_t kind = FRAME_END;
	struct reason why = {.code = END_REFUSED};
	struct conn *c = a->endpoint->incoming(a->endpoint, terms, &kind, &why);
	if (c)
		take_path(a, c, frame, terms);
	else
		attachment_answer(a, kind, frame->path, 0, &why);
}

// Answers an Open or a Resume.
static void request(struct attachment *a, const struct frame *frame) {
	struct terms terms;
	if (!terms_parse(&terms, frame->payload)) {
		turn_down(a, FRAME_END, frame->path, END_REFUSED, "malformed channel terms");
		return;
	}
	if (terms.inquiry) {
		inquiry_answer(a, frame->path, &terms);
		return;
	}
	struct conn *c = endpoint_find(&a->endpoint->accepted, terms.channel);
	enum end_code code = c ? (enum end_code)c->channel.ending.code : END_ABORTED;
	bool buried = c ? c->channel.phase == ENDED : endpoint_buried(a->endpoint, terms.channel, &code);
	if (buried && code == END_CLOSED)
		turn_down(a, FRAME_END, frame->path, END_CLOSED, "the far end has closed the channel");
	else if (buried)
		turn_down(a, FRAME_END, frame->path, END_UNKNOWN, "the far endpoint ended the channel while it had no path");
	else if (c)
		move(a, c, frame, &terms);
	else if (frame->kind == FRAME_RESUME || !id_zero(a->peer))
		turn_down(a, FRAME_END, frame->path, END_UNKNOWN, "the service has restarted, or has given the channel up");
	else
		admit(a, frame, &terms);
}

void attachment_frame(struct attachment *a, const struct frame *frame) {
	struct entry *found = table_find(&a->paths, frame->path, NULL);
	if (found) {
		struct conn *c = OWNER(found, struct conn, by_path);
		if (!c->channel.has_path)
			return;
		if (frame->kind == FRAME_NOTE && c->owner->note)
			c->owner->note(c, frame->payload);
		else
			channel_receive(&c->channel, frame, a->endpoint->now);
		conn_change(c);
	} else if ((found = table_find(&a->inquiries, frame->path, NULL))) {
		inquiry_answered(OWNER(found, struct conn, inquiry.by_path), frame);
	} else if (frame->kind == FRAME_OPEN || frame->kind == FRAME_RESUME) {
		request(a, frame);
	}
}
