#include "client.h"

#include <stdlib.h>

enum { MAX_OPS = 1 << 18 };

static void place(struct sg_client *c, struct op *op, size_t at) {
	c->heap[at] = op;
	op->heap_at = at;
}

// Puts op where it belongs in the heap, starting from a place that is free.
static void sift(struct sg_client *c, struct op *op, size_t at) {
	for (; at > 1 && c->heap[at / 2]->deadline > op->deadline; at /= 2)
		place(c, c->heap[at / 2], at);
	for (size_t child; (child = 2 * at) <= c->heap_count; at = child) {
		child += child < c->heap_count && c->heap[child + 1]->deadline < c->heap[child]->deadline;
		if (c->heap[child]->deadline >= op->deadline)
			break;
		place(c, c->heap[child], at);
	}
	place(c, op, at);
}

static bool reserve_heap(struct sg_client *c) {
	if (c->heap_count + 1 < c->heap_capacity)
		return true;
	size_t capacity = MAX(2 * c->heap_capacity, 64);
	struct op **heap = realloc(c->heap, capacity * sizeof(struct op *));
	if (!heap)
		return false;
	c->heap = heap;
	c->heap_capacity = capacity;
	return true;
}

// It can no longer time out, or be cancelled.
static void withdraw(struct op *op) {
	struct sg_client *c = op->client;
	if (op->by_id.key)
		table_remove(&c->ops_by_id, &op->by_id);
	op->by_id.key = 0;
	if (!op->heap_at)
		return;
	struct op *last = c->heap[c->heap_count--];
	if (last != op)
		sift(c, last, op->heap_at);
	op->heap_at = 0;
}

void op_free(struct op *op) {
	struct sg_client *c = op->client;
	withdraw(op);
	list_remove(&op->notice.node);
	if (op->route)
		op->route->ops--;
	c->op_count--;
	pool_put(&c->pool, op->pooled);
	pool_put(&c->pool, op->text);
	pool_put(&c->pool, op);
}

static void add_text(struct op *op, const char *text) {
	if (!op->text && (op->text = pool_get(&op->client->pool, TEXT_BYTES)))
		op->text[0] = '\0';
	if (op->text)
		text_append(op->text, TEXT_BYTES, "%s%s", op->text[0] ? "\n" : "", text);
	op->event.text = op->text ? op->text : sg_strerror(op->event.status);
}

static void explain(struct op *op, const struct outcome *o) {
	struct sg_client *c = op->client;
	char text[TEXT_BYTES];
	if (op->event.status == SG_EREMOTE) {
		FORMAT(text, "%s@%s: ", op->route->target.service, op->node);
		text_printable(text + strlen(text), sizeof text - strlen(text), o->data);
	} else {
		route_name(op->route, text, sizeof text);
		text_append(text, sizeof text, ": %s: %s", sg_strerror(o->status), o->why.text);
		// The channel that failed knows only that it had no path.
		if (c->detached[0] && !c->closed)
			text_append(text, sizeof text, " (%s)", c->detached);
	}
	add_text(op, text);
}

void op_note_loss(struct op *whole, int status, int cause, const char *text) {
	whole->undelivered_count += status == SG_ENOTDELIVERED;
	whole->event.cause = whole->event.status && whole->event.cause != cause ? 0 : cause;
	whole->event.status = SG_EOUTCOMEUNKNOWN;
	add_text(whole, text);
}

void op_part_done(struct op *whole) {
	struct sg_event *event = &whole->event;
	if (--whole->waiting > 0)
		return;
	// "Not delivered" says that it is safe to send everything again.
	if (event->status && whole->undelivered_count == whole->part_count)
		event->status = SG_ENOTDELIVERED;
	else if (event->cause == SG_ENOSERVICE || event->cause == SG_ENONODE)
		event->cause = 0;
	withdraw(whole);
	notice_post(&whole->client->records, &whole->notice, NOTICE_OP);
}

static void done(struct waiter *waiter, const struct outcome *o) {
	struct op *op = OWNER(waiter, struct op, waiter), *whole = op->whole;
	struct sg_event *event = &op->event;
	op->pooled = o->pooled;
	// The handler ran into the caller's own deadline, and its answer beat the timer. Both orders give the same error.
	struct outcome late = {.status = SG_EOUTCOMEUNKNOWN, .why = {SG_ETIMEDOUT, sg_strerror(SG_ETIMEDOUT)}};
	if (o->status == SG_EREMOTE && client_now(op->client) >= op->deadline)
		o = &late;
	event->status = o->status;
	event->cause = o->why.cause;
	event->data = o->data.at;
	event->size = o->data.size;
	event->code = o->code;
	event->handled = o->handled;
	if (o->node)
		COPY(op->node, o->node);
	if (o->status)
		explain(op, o);
	withdraw(op);
	if (!whole) {
		notice_post(&op->client->records, &op->notice, NOTICE_OP);
		return;
	}
	whole->event.handled += o->handled;
	if (o->status)
		op_note_loss(whole, o->status, o->why.cause, event->text);
	op_free(op);
	op_part_done(whole);
}

static struct op *make(struct sg_client *c, enum sg_event_type type, struct route *route, int64_t deadline,
                       void *user) {
	struct op *op = deadline == NEVER || reserve_heap(c) ? pool_get(&c->pool, sizeof *op) : NULL;
	if (!op)
		return NULL;
	memset(op, 0, offsetof(struct op, node) + 1);
	op->waiter.done = done;
	op->client = c;
	op->route = route;
	op->deadline = deadline;
	op->waiting = 1;
	op->event = (struct sg_event){
	    .type = (int)type, .user = user, .text = "", .target = route ? route->text : "", .node = op->node};
	list_init(&op->parts);
	if (route)
		route->ops++;
	if (deadline != NEVER)
		sift(c, op, ++c->heap_count);
	c->op_count++;
	return op;
}

int op_new(struct sg_client *c, enum sg_event_type type, struct route *route, int64_t deadline, void *user,
           struct op **op) {
	if (c->op_count >= MAX_OPS && type != SG_EVENT_SHUTDOWN)
		return client_fail(c, SG_EAGAIN, "%d operations are under way or unreported: take their events first", MAX_OPS);
	return (*op = make(c, type, route, deadline, user)) ? 0 : client_fail(c, SG_ENOMEM, "out of memory");
}

sg_op op_name(struct op *op) {
	sg_op name = ++op->client->last_op;
	if (!listed(&op->notice.node))
		table_add(&op->client->ops_by_id, &op->by_id, name);
	return name;
}

void op_flush_all(struct op *whole, int64_t deadline) {
	struct sg_client *c = whole->client;
	EACH(r, &c->routes, struct route, node) {
		if (!sender_unflushed(&r->sender))
			continue;
		whole->part_count++;
		struct op *part = make(c, SG_EVENT_FLUSHED, r, deadline, NULL);
		if (part) {
			part->whole = whole;
			list_append(&whole->parts, &part->notice.node);
			whole->waiting++;
			if (sender_flush(&r->sender, &part->waiter))
				continue;
			whole->waiting--;
			op_free(part);
		}
		op_note_loss(whole, SG_EOUTCOMEUNKNOWN, SG_ENOMEM, "out of memory");
	}
}

static void cancel_one(struct op *op, int cause) {
	struct why why = {cause, sg_strerror(cause)};
	if (op->event.type == SG_EVENT_REPLY)
		caller_cancel(op->waiter.work, why);
	else
		sender_cancel(op->waiter.work, why);
}

int sg_cancel(sg_client *c, sg_op name) {
	struct entry *found = table_find(&c->ops_by_id, name, NULL);
	if (!found)
		return 0;
	struct op *op = OWNER(found, struct op, by_id);
	if (op->route)
		cancel_one(op, SG_ECANCELED);
	EACH(part, &op->parts, struct op, notice.node)
		cancel_one(part, SG_ECANCELED);
	return 1;
}

int64_t ops_next_deadline(const struct sg_client *c) { return c->heap_count > 0 ? c->heap[1]->deadline : NEVER; }

void ops_expire(struct sg_client *c) {
	while (ops_next_deadline(c) <= client_now(c))
		cancel_one(c->heap[1], SG_ETIMEDOUT);
}
