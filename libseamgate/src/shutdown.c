#include "client.h"

#define LOOK_PAUSE MILLISECOND

int sg_shutdown(sg_client *c, int64_t timeout_ns, void *user) {
	if (c->shutting_down)
		return client_fail(c, SG_ECLOSED, "%s", sg_strerror(SG_ECLOSED));
	int code = op_new(c, SG_EVENT_SHUTDOWN, NULL, NEVER, user, &c->shutdown);
	if (code)
		return code;
	c->shutting_down = true;
	c->shutdown_deadline = deadline_after(client_read_clock(c), timeout_ns);
	EACH(s, &c->services, struct sg_service, node)
		holder_leave(s, SG_ESHUTDOWN, c->shutdown_deadline);
	chores_by(c, client_now(c));
	return 0;
}

// Handlers may call and send until they are finished, so the flush comes after them.
void shutdown_chores(struct sg_client *c) {
	struct op *op = c->shutdown;
	if (!op)
		return;
	EACH(s, &c->services, struct sg_service, node) {
		if (s->state != STOPPED)
			return;
	}
	if (!c->closed)
		op_flush_all(op, c->shutdown_deadline);
	c->closed = true;
	if (op->waiting > 1) {
		chores_by(c, client_now(c) + LOOK_PAUSE);
		return;
	}
	routes_close(c);
	c->shutdown = NULL;
	op_part_done(op);
}
