#include "client.h"

#include <errno.h>
#include <sys/epoll.h>

// A client that never sleeps looks at its sockets this often, to notice a link's end.
#define SOCKETS_PAUSE MILLISECOND
#define TRIM_PAUSE (10 * SECOND)
// sg_wait spins for so long before it sleeps. Each spin that fails doubles the number of waits that do not spin.
// It must outlast the peer's waking, up to 30 µs in a virtual machine, or two clients that have slept go on sleeping.
#define SPIN_TIME (MILLISECOND / 20)
enum { MAX_SPIN_PENALTY = 255 };

// Reports whether a signal has cut the wait short.
static bool look_at_sockets(struct sg_client *c, int timeout_ms) {
	struct epoll_event ready[2 * (MAX_DIRECT_LINKS + 1)];
	int count = epoll_wait(c->epoll, ready, COUNT(ready), timeout_ms);
	bool interrupted = count < 0 && errno == EINTR;
	for (int i = 0; i < count; i++)
		link_wake(ready[i].data.ptr);
	if (c->armed) {
		EACH(p, &c->ports, struct port, node)
			link_disarm(&p->link);
	}
	c->armed = false;
	c->woken = true;
	c->sockets_at = client_read_clock(c) + SOCKETS_PAUSE;
	return interrupted;
}

static void do_chores(struct sg_client *c) {
	c->chores_at = NEVER;
	ports_chores(c);
	services_chores(c);
	shutdown_chores(c);
}

static void trim(struct sg_client *c) {
	if (client_now(c) >= c->trim_at) {
		pool_trim(&c->pool);
		c->trim_at = NEVER;
	}
	if (c->trim_at == NEVER && c->pool.spare_count > 0)
		c->trim_at = client_now(c) + TRIM_PAUSE;
}

static void submit(struct sg_client *c) {
	endpoint_settle(endpoint_of_client(c));
	EACH(p, &c->ports, struct port, node)
		link_flush(&p->link);
	c->unsubmitted_bytes = 0;
}

void sg_submit(sg_client *c) {
	if (!list_empty(&endpoint_of_client(c)->dirty))
		client_read_clock(c);
	submit(c);
}

// Links are read before timers run, so that a client which was frozen first hears what it has missed.
static void work(struct sg_client *c) {
	struct endpoint *e = endpoint_of_client(c);
	bool due = client_read_clock(c) >= c->sockets_at || c->armed;
	if (due)
		look_at_sockets(c, 0);
	// More is read once the program has taken what there is.
	bool read = c->woken || list_empty(&c->records.ready);
	c->woken = false;
	EACH(p, &c->ports, struct port, node)
		port_step(p, read);
	ops_expire(c);
	if (e->now >= e->wake_at)
		endpoint_tick(e);
	if (e->now >= c->chores_at) {
		endpoint_settle(e);
		do_chores(c);
	}
	submit(c);
	trim(c);
}

static void describe_request(struct sg_event *event, enum sg_event_type type, struct sg_request *q) {
	event->type = (int)type;
	event->request = q;
	event->service = OWNER(q->callee->handlers, struct sg_service, handlers);
	event->user = event->service->user;
	event->data = q->body;
	event->size = q->size;
}

static void describe_service(struct sg_event *event, enum sg_event_type type, struct sg_service *s) {
	event->type = (int)type;
	event->service = s;
	event->user = s->user;
	if (type == SG_EVENT_STOPPED) {
		event->status = s->status;
		event->cause = s->cause;
		event->text = s->text;
	}
}

// Takes the first notice, or the next message of it. It reports whether that gave an event.
static bool take_notice(struct sg_client *c, struct sg_event *event) {
	struct notice *notice = OWNER(c->records.ready.next, struct notice, node);
	struct sg_request *q;
	*event = (struct sg_event){.text = "", .target = "", .node = ""};
	if (notice->kind != NOTICE_MESSAGES)
		list_remove(&notice->node);
	switch (notice->kind) {
	case NOTICE_OP:
		*event = OWNER(notice, struct op, notice)->event;
		list_append(&c->spent_ops, &notice->node);
		break;
	case NOTICE_WRITABLE:
		event->type = SG_EVENT_WRITABLE;
		event->user = OWNER(notice, struct sender, writable)->writable_user;
		event->target = OWNER(notice, struct route, sender.writable)->text;
		break;
	case NOTICE_SERVING: describe_service(event, SG_EVENT_SERVING, OWNER(notice, struct sg_service, serving)); break;
	case NOTICE_STOPPED: describe_service(event, SG_EVENT_STOPPED, OWNER(notice, struct sg_service, stopped)); break;
	case NOTICE_CALL:
	case NOTICE_MESSAGES:
		if (!(q = request_next(notice)))
			return false;
		describe_request(event, q->one_way ? SG_EVENT_MESSAGE : SG_EVENT_CALL, q);
		break;
	case NOTICE_CANCELLED:
		event->type = SG_EVENT_CANCELLED;
		event->request = OWNER(notice, struct sg_request, cancel);
		event->user = event->request->user;
		break;
	case NOTICE_RELEASED:
		q = OWNER(notice, struct sg_request, notice);
		event->type = SG_EVENT_RELEASED;
		event->user = q->user;
		list_append(&c->records.spent_requests, &q->node);
		break;
	}
	return true;
}

static void recycle(struct sg_client *c) {
	EACH(op, &c->spent_ops, struct op, notice.node)
		op_free(op);
	records_recycle(&c->records);
}

void events_discard(struct sg_client *c) {
	while (!list_empty(&c->records.ready))
		take_notice(c, c->batch);
	recycle(c);
}

int sg_poll(sg_client *c, const struct sg_event **events, int max) {
	if (!events || max < 1)
		return client_fail(c, SG_EINVAL, "give an array with room for at least one event");
	recycle(c);
	routes_sweep(c);
	work(c);
	int count = 0;
	while (count < MIN(max, MAX_BATCH) && !list_empty(&c->records.ready)) {
		events[count] = &c->batch[count];
		count += take_notice(c, &c->batch[count]);
	}
	records_end_batch(&c->records);
	return count;
}

int sg_fd(const sg_client *c) { return c->epoll; }

static bool arm_links(struct sg_client *c) {
	sg_submit(c);
	c->armed = true;
	EACH(p, &c->ports, struct port, node) {
		if (link_arm(&p->link))
			return true;
	}
	return false;
}

int sg_arm(sg_client *c) {
	sg_submit(c);
	return !list_empty(&c->records.ready) || arm_links(c);
}

static int milliseconds_until(const struct sg_client *c, int64_t deadline) {
	int64_t op_at = ops_next_deadline(c);
	int64_t at = MIN(MIN(deadline, op_at), MIN(MIN(c->chores_at, c->trim_at), c->records.endpoint.wake_at));
	if (at == NEVER)
		return -1;
	int64_t left = at - clock_now();
	return left <= 0 ? 0 : (int)MIN((left - 1) / MILLISECOND + 1, INT_MAX);
}

int sg_timeout_ms(const sg_client *c) { return list_empty(&c->records.ready) ? milliseconds_until(c, NEVER) : 0; }

static int spin(struct sg_client *c, const struct sg_event **events, int max, int64_t deadline) {
	if (c->spins_to_skip > 0) {
		c->spins_to_skip--;
		return 0;
	}
	int count = 0;
	for (int64_t end = MIN(deadline, client_now(c) + SPIN_TIME); count == 0 && client_now(c) < end;)
		count = sg_poll(c, events, max);
	c->spins_to_skip = c->spin_penalty = count ? 0 : MIN(2 * c->spin_penalty + 1, MAX_SPIN_PENALTY);
	return count;
}

int sg_wait(sg_client *c, const struct sg_event **events, int max, int64_t timeout_ns) {
	int count = sg_poll(c, events, max);
	if (count != 0 || timeout_ns == 0)
		return count;
	int64_t deadline = deadline_after(client_now(c), timeout_ns);
	count = spin(c, events, max, deadline);
	while (count == 0 && client_now(c) < deadline) {
		if (!sg_arm(c) && look_at_sockets(c, milliseconds_until(c, deadline)))
			break;
		count = sg_poll(c, events, max);
	}
	return count;
}

int sg_attach(sg_client *c, int64_t timeout_ns) {
	int64_t deadline = deadline_after(client_read_clock(c), timeout_ns);
	for (;;) {
		work(c);
		if (session_of(c))
			return 0;
		if (c->refused || client_now(c) >= deadline)
			return client_fail(c, c->refused ? SG_EREFUSED : SG_ETIMEDOUT, "%s", c->detached);
		if (!arm_links(c))
			look_at_sockets(c, milliseconds_until(c, deadline));
	}
}
