#include "client.h"

#include <stdlib.h>

// How long a holder with no lock is given to offer its name to a new gateway. It tries every 50 ms.
#define RIVAL_TIME (2 * SECOND)
enum { MAX_RIVALS = 256 };

// What outlasts a service of that name.
struct name {
	struct node node;
	char name[NAME_BYTES];
	size_t unanswered; // offers on the present link
	// A rival is a holder with no lock. Only a gateway knows of it, and the next does not until it has attached again.
	uint64_t rival_on;
	char refusal[NOTICE_TEXT_BYTES];
};

static struct name *find(struct sg_client *c, const char *name, bool make) {
	EACH(n, &c->names, struct name, node) {
		if (strcmp(n->name, name) == 0)
			return n;
	}
	struct name *n = make ? calloc(1, sizeof *n) : NULL;
	if (n) {
		COPY(n->name, name);
		list_append(&c->names, &n->node);
	}
	return n;
}

// Frees those that say nothing any more, and the newest rivals beyond the limit.
static void prune(struct sg_client *c) {
	size_t rivals = 0;
	EACH(n, &c->names, struct name, node) {
		if (n->unanswered > 0 || (n->rival_on && ++rivals <= MAX_RIVALS))
			continue;
		list_remove(&n->node);
		free(n);
	}
}

void offers_send(struct sg_client *c, uint8_t kind, const struct offer *offer) {
	if (!session_of(c))
		return;
	if (kind == FRAME_OFFER) {
		struct name *n = find(c, offer->name, true);
		if (n)
			n->unanswered++;
		else
			link_end(&c->gateway->link, "out of memory");
	}
	uint8_t bytes[2 * NAME_BYTES];
	struct builder out = BUILDER(bytes);
	offer_encode(offer, &out);
	session_send(c, kind, built(&out));
}

// Answers come in order.
bool offers_answered(struct sg_client *c, const char *name) {
	struct name *n = find(c, name, false);
	if (n && n->unanswered > 0 && --n->unanswered > 0)
		return false;
	prune(c);
	return true;
}

void offers_note_rival(struct sg_client *c, const char *name, const char *refusal) {
	struct name *n = find(c, name, refusal != NULL);
	if (!n)
		return;
	n->rival_on = refusal ? session_of(c) : 0;
	COPY(n->refusal, refusal ? refusal : "");
	prune(c);
}

// Asking the new gateway first would take the name from under it.
const char *offers_absent_rival(struct sg_client *c, const char *name) {
	const struct name *n = find(c, name, false);
	uint64_t on = session_of(c);
	if (!n || !n->rival_on || (on && (on == n->rival_on || client_now(c) >= c->attached_at + RIVAL_TIME)))
		return NULL;
	return n->refusal;
}

void offers_forget_link(struct sg_client *c) {
	EACH(n, &c->names, struct name, node)
		n->unanswered = 0;
	prune(c);
}

void offers_free(struct sg_client *c) {
	EACH(n, &c->names, struct name, node)
		free(n);
}
