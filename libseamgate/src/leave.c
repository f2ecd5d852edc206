#include "record.h"

// What a sender that knows no mark has sent is handled here, or lost.
bool callee_stops_messages(const struct callee *c) {
	return (c->handlers->leaving != STAYING && has_version_2(&c->conn)) || c->handlers->leaving == ABANDONED;
}

void handlers_leave(struct handlers *h, enum leaving how) {
	if (how <= h->leaving)
		return;
	h->leaving = how;
	EACH(c, &h->callees, struct callee, node) {
		bool marks = has_version_2(&c->conn) && c->conn.channel.phase != ENDED;
		if (marks)
			callee_stop_reading(c);
		EACH(q, &c->calls, struct sg_request, node) {
			if (!listed(&q->notice.node))
				continue; // the program has it, or it is still arriving
			if (!marks) {
				request_refuse(q, CLOSING_TEXT);
				continue;
			}
			list_remove(&q->notice.node);
			list_remove(&q->node);
			list_append(&c->unbegun, &q->node);
		}
		mailbox_run(c);
		conn_change(&c->conn);
		if (c->mailbox.orphaned)
			callee_read_orphans(c);
	}
}

static void mark(struct callee *c) {
	struct header left = {
	    .type = RECORD_LEFT, .status = c->handlers->leaving == HANDING_OVER ? STATUS_EXPECTED : 0, .id = c->last_call};
	record_write(&c->conn, &left, NULL, (struct slice){0});
	EACH(q, &c->unbegun, struct sg_request, node) {
		record_write(&c->conn, &(struct header){.type = RECORD_REPLY, .status = STATUS_NOT_BEGUN, .id = q->id}, NULL,
		             (struct slice){0});
		request_retire(q);
	}
	c->marked = true;
}

// Does what is due on the channel of a service that leaves.
void callee_depart(struct callee *c) {
	struct channel *channel = &c->conn.channel;
	bool marks = has_version_2(&c->conn);
	if (list_empty(&c->mailbox.run)) {
		mailbox_report(c);
		if (marks && !c->marked)
			mark(c);
	}
	channel->out.urgent_at = channel->out.written;
	// A sender that knows no mark turns to the successor only when its channel ends. Refusals are not waited for, or
	// one that retries would keep it open.
	if (!marks && c->jobs == 0 && !c->blocked && channel_room(channel) > 0 && channel->out.acked >= c->results_end)
		conn_end(&c->conn, END_CLOSED, "the service has closed");
}

void handlers_abandon(struct handlers *h) {
	handlers_leave(h, CLOSED);
	EACH(c, &h->callees, struct callee, node) {
		if (c->conn.channel.phase == ENDED)
			continue;
		callee_depart(c);
		conn_end(&c->conn, END_CLOSED, "the far end's client has closed");
	}
	handlers_leave(h, ABANDONED);
}

static struct sg_request *first_unfinished(const struct node *requests) {
	EACH(q, requests, struct sg_request, node) {
		if (q->begun && !q->finished)
			return q;
	}
	return NULL;
}

void handlers_finish_all(struct handlers *h) {
	EACH(c, &h->callees, struct callee, node) {
		for (struct sg_request *q; (q = first_unfinished(&c->calls)) || (q = first_unfinished(&c->mailbox.run));)
			request_finish(q, &(struct answer_to_call){0});
	}
}

bool handlers_busy(const struct handlers *h) {
	EACH(c, &h->callees, struct callee, node) {
		if (!list_empty(&c->mailbox.waiting))
			return true;
	}
	return h->running > 0;
}

bool handlers_settled(const struct handlers *h) {
	EACH(c, &h->callees, struct callee, node) {
		if (c->conn.channel.phase == ENDED)
			continue;
		if (c->jobs > 0 || (has_version_2(&c->conn) && !c->marked) ||
		    c->mailbox.reported_count < c->mailbox.handled_count || !channel_delivered(&c->conn.channel))
			return false;
	}
	return !handlers_busy(h);
}

// Only an expired channel counts. A sender that ended it, or has gone, waits for nothing.
void callee_note_doubt(struct callee *c) {
	const struct channel *channel = &c->conn.channel;
	struct handlers *h = c->handlers;
	if (h->leaving != STAYING && !h->doubt[0] && channel->ending.code == END_EXPIRED &&
	    (c->jobs > 0 || !channel_delivered(channel)))
		FORMAT(h->doubt,
		       "a caller on node %s did not confirm where the service stopped, so its last calls and messages have an "
		       "unknown outcome: %s",
		       channel->terms.origin, channel->ending.text);
}
