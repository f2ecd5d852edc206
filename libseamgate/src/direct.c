#include "client.h"

// A request for a direct link is repeated ever more rarely: the neighbour's library may be too old to answer.
#define MIN_ASK_PAUSE SECOND
#define MAX_ASK_PAUSE (60 * SECOND)

// A neighbour that is new takes the place of the one that could be asked soonest.
static struct asking *asking_of(struct sg_client *c, struct id peer) {
	struct asking *oldest = c->asked;
	for (struct asking *a = c->asked; a < c->asked + COUNT(c->asked); a++) {
		if (id_equal(a->peer, peer))
			return a;
		if (a->next < oldest->next)
			oldest = a;
	}
	*oldest = (struct asking){.peer = peer, .next = oldest->next};
	return oldest;
}

void direct_want(struct endpoint *e, struct id peer) {
	struct sg_client *c = client_of(e);
	if (!session_of(c) || c->closed || c->direct_count >= MAX_DIRECT_LINKS)
		return;
	struct asking *a = asking_of(c, peer);
	if (e->now < a->next)
		return;
	a->pause = MIN(MAX(2 * a->pause, MIN_ASK_PAUSE), MAX_ASK_PAUSE);
	a->next = e->now + a->pause;
	uint8_t bytes[32];
	struct builder out = BUILDER(bytes);
	introduction_encode(&(struct introduction){.peer = peer}, &out);
	session_send(c, FRAME_INTRODUCE, built(&out));
}

// If it fails, the relay serves.
void direct_introduced(struct sg_client *c, struct slice payload) {
	struct introduction introduction;
	if (!c->closed && endpoint_of_client(c)->want_direct && c->direct_count < MAX_DIRECT_LINKS &&
	    introduction_parse(&introduction, payload))
		port_dial(c, &introduction);
}
