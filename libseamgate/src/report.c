#include "client.h"

enum {
	TAG_ID = 1,
	TAG_KIND,
	TAG_ORIGIN,
	TAG_TARGET,
	TAG_OPENER,
	TAG_KEPT,
	TAG_UNREAD,
	TAG_WAITS_ON,
	TAG_DIRECT,
	TAG_LINK_PEER,
	TAG_LINK_WIRE,
	TAG_LINK_CHANNELS
};
enum { MAX_ROWS = 1000, SHORT_ID_DIGITS = 8 };

static void describe(const struct conn *c, struct builder *out) {
	const struct channel *channel = &c->channel;
	char text[NOTICE_TEXT_BYTES];
	id_text(channel->terms.channel, text);
	text[SHORT_ID_DIGITS] = '\0';
	put_text(out, TAG_ID, text);
	put_text(out, TAG_KIND, "records");
	put_text(out, TAG_ORIGIN, channel->terms.origin);
	FORMAT(text, "%s%s%s", channel->terms.service, channel->terms.node[0] ? "@" : "", channel->terms.node);
	put_text(out, TAG_TARGET, text);
	put_number(out, TAG_OPENER, channel->opener);
	put_number(out, TAG_KEPT, channel->out.written - channel->out.acked);
	put_number(out, TAG_UNREAD, channel->in.unread.size);
	channel_waits_on(channel, text, sizeof text);
	put_text(out, TAG_WAITS_ON, text);
	put_number(out, TAG_DIRECT, conn_is_direct(c));
}

void report_send(struct sg_client *c, const struct frame *query) {
	struct link *link = &c->gateway->link;
	struct frame last = {.kind = FRAME_REPORT, .offset = query->offset};
	uint8_t bytes[MAX_CONTROL_BYTES];
	EACH(conn, &endpoint_of_client(c)->conns, struct conn, node) {
		last.ack += conn->channel.phase == RESUMING;
		if (last.limit++ >= MIN(query->limit, MAX_ROWS))
			continue;
		struct builder out = BUILDER(bytes);
		describe(conn, &out);
		link_send(link, &(struct frame){.kind = FRAME_REPORT, .offset = query->offset, .payload = built(&out)});
	}
	EACH(p, &c->ports, struct port, node) {
		if (p == c->gateway || !p->attached)
			continue;
		struct builder out = BUILDER(bytes);
		put_id(&out, TAG_LINK_PEER, p->attachment.peer);
		put_number(&out, TAG_LINK_WIRE, WIRE_VERSION);
		put_number(&out, TAG_LINK_CHANNELS, p->attachment.paths.count);
		link_send(link, &(struct frame){.kind = FRAME_REPORT, .offset = query->offset, .payload = built(&out)});
	}
	link_send(link, &last);
}
