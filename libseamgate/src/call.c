#include "client.h"

// So much is sent without waiting for the next poll, which lets the far end work meanwhile.
#define MAX_UNSUBMITTED_BYTES (48 * KIB)

static int check_open(struct sg_client *c) {
	return c->closed ? client_fail(c, SG_ECLOSED, "%s", sg_strerror(SG_ECLOSED)) : 0;
}

// Fills in what calls and messages share. The metadata then lies in the builder.
static int prepare(struct sg_client *c, struct submission *s, struct builder *metadata, const sg_request *parent,
                   const struct sg_pair *pairs, size_t pair_count) {
	int code = check_open(c);
	if (code || (code = parts_check(c, s->parts, s->count, &s->size)))
		return code;
	if (parent && parent->finished)
		return client_fail(c, SG_EINVAL, "the parent request has been finished");
	if ((parent || pair_count > 0) && (code = metadata_build(c, metadata, parent, pairs, pair_count)))
		return code;
	s->metadata = built(metadata);
	s->from_handler = parent != NULL;
	s->deadline = parent ? parent->deadline : NEVER;
	return 0;
}

static void count_submitted(struct sg_client *c, size_t size) {
	c->unsubmitted_bytes += HEADER_BYTES + size;
	if (c->unsubmitted_bytes >= MAX_UNSUBMITTED_BYTES)
		sg_submit(c);
}

int sg_call(sg_client *c, const char *target, const struct iovec *parts, size_t count,
            const struct sg_call_options *options, void *user, sg_op *name) {
	struct sg_call_options o;
	if (!options_read(&o, sizeof o, SIZE_UP_TO(struct sg_call_options, reply_capacity), options))
		return client_fail(c, SG_EINVAL, BAD_OPTIONS_TEXT);
	uint8_t bytes[SG_MAX_METADATA_BYTES];
	struct submission s = {
	    .parts = parts, .count = count, .reply_buffer = o.reply_buffer, .reply_capacity = o.reply_capacity};
	struct route *route;
	int code = prepare(c, &s, &BUILDER(bytes), o.parent, o.metadata, o.metadata_count);
	if (code || (code = route_find(c, target, &route)))
		return code;
	// A one-way message starts a new chain.
	uint64_t depth = !o.parent ? 0 : o.parent->one_way ? 1 : o.parent->callee->conn.channel.terms.depth + 1;
	if (depth > SG_MAX_DEPTH)
		return client_fail(c, SG_ETOODEEP, TOO_DEEP_TEXT);
	if (o.timeout_ns > 0 || s.deadline != NEVER)
		client_read_clock(c);
	if (o.timeout_ns > 0)
		s.deadline = MIN(s.deadline, deadline_after(client_now(c), o.timeout_ns));
	struct op *op;
	if ((code = op_new(c, SG_EVENT_REPLY, route, s.deadline, user, &op)))
		return code;
	struct lane *lane = route_caller(route, (unsigned)depth, s.size);
	if (!lane || !caller_start(lane, &s, &op->waiter)) {
		op_free(op);
		return client_fail(c, SG_ENOMEM, "out of memory");
	}
	if (name)
		*name = op_name(op);
	count_submitted(c, s.size);
	return 0;
}

static int refuse_message(struct sg_client *c, struct route *route, int code, void *user) {
	char name[TEXT_BYTES];
	route_name(route, name, sizeof name);
	if (code == SG_ENOTDELIVERED)
		return client_fail(c, code,
		                   "%s: not delivered: an earlier message was lost (%s): call Flush to take note of it", name,
		                   route->sender.loss_text);
	if (code != SG_EAGAIN)
		return client_fail(c, code, "%s", sg_strerror(code));
	route->sender.writable_user = user;
	return client_fail(c, code, "%s is behind: send again after SG_EVENT_WRITABLE", name);
}

int sg_send(sg_client *c, const char *target, const struct iovec *parts, size_t count,
            const struct sg_send_options *options) {
	struct sg_send_options o;
	if (!options_read(&o, sizeof o, SIZE_UP_TO(struct sg_send_options, user), options))
		return client_fail(c, SG_EINVAL, BAD_OPTIONS_TEXT);
	uint8_t bytes[SG_MAX_METADATA_BYTES];
	struct submission s = {.parts = parts, .count = count};
	struct route *route;
	int code = prepare(c, &s, &BUILDER(bytes), o.parent, o.metadata, o.metadata_count);
	if (code || (code = route_find(c, target, &route)))
		return code;
	if ((code = sender_send(&route->sender, &s)))
		return refuse_message(c, route, code, o.user);
	count_submitted(c, s.size);
	return 0;
}

int sg_flush(sg_client *c, const char *target, int64_t timeout_ns, void *user, sg_op *name) {
	struct route *route = NULL;
	struct op *op;
	int code = check_open(c);
	if (code || (target && (code = route_find(c, target, &route))))
		return code;
	int64_t deadline = timeout_ns < 0 ? NEVER : deadline_after(client_read_clock(c), timeout_ns);
	if ((code = op_new(c, SG_EVENT_FLUSHED, route, route ? deadline : NEVER, user, &op)))
		return code;
	if (!route) {
		op_flush_all(op, deadline);
		op_part_done(op);
	} else if (!sender_flush(&route->sender, &op->waiter)) {
		op_free(op);
		return client_fail(c, SG_ENOMEM, "out of memory");
	}
	if (name)
		*name = op_name(op);
	return 0;
}
