#include "control.h"

#include <stdlib.h>

enum { OFFER_NAME = 1, OFFER_REFUSAL, OFFER_CODE, OFFER_EPOCH, OFFER_FILE, OFFER_EXCLUSIVE };
enum { INTRODUCE_PEER = 1, INTRODUCE_TICKET, INTRODUCE_ASKED };
enum { FOLLOW_SERVICE = 1, FOLLOW_NUMBER, FOLLOW_STOP, FOLLOW_RENEWAL };
enum { LISTING_SERVICE = 1, LISTING_NUMBER, LISTING_ENTRY, LISTING_MORE, LISTING_REFUSAL };
enum { ENTRY_NODE = 1, ENTRY_STATE = 3 };
enum { MAX_LISTED = 4096 };

void offer_encode(const struct offer *offer, struct builder *out) {
	put_text(out, OFFER_NAME, offer->name);
	put_number(out, OFFER_EPOCH, offer->epoch);
	put_id(out, OFFER_FILE, offer->file);
	put_number(out, OFFER_EXCLUSIVE, offer->exclusive);
}

bool offer_parse(struct offer *offer, struct slice list) {
	*offer = (struct offer){0};
	struct fields f = {.rest = list};
	while (fields_next(&f)) {
		if (f.tag == OFFER_NAME)
			name_parse(offer->name, f.value);
		else if (f.tag == OFFER_REFUSAL)
			text_printable(offer->refusal, sizeof offer->refusal, f.value);
		else if (f.tag == OFFER_CODE)
			offer->code = field_number(&f);
	}
	return !f.malformed && offer->name[0];
}

void introduction_encode(const struct introduction *introduction, struct builder *out) {
	put_id(out, INTRODUCE_PEER, introduction->peer);
}

bool introduction_parse(struct introduction *introduction, struct slice list) {
	*introduction = (struct introduction){0};
	struct fields f = {.rest = list};
	while (fields_next(&f)) {
		if (f.tag == INTRODUCE_PEER)
			introduction->peer = field_id(&f);
		else if (f.tag == INTRODUCE_TICKET)
			introduction->ticket = field_id(&f);
		else if (f.tag == INTRODUCE_ASKED)
			introduction->asked = field_number(&f);
	}
	return !f.malformed && !id_zero(introduction->peer);
}

void follow_encode(const struct follow *follow, struct builder *out) {
	put_text(out, FOLLOW_SERVICE, follow->service);
	put_number(out, FOLLOW_NUMBER, follow->number);
	put_number(out, FOLLOW_STOP, follow->stop);
	put_number(out, FOLLOW_RENEWAL, follow->renewal);
}

static bool add_entry(struct listing *l, struct slice list) {
	struct listed_node node = {0};
	struct fields f = {.rest = list};
	while (fields_next(&f)) {
		if (f.tag == ENTRY_NODE) {
			name_parse(node.name, f.value);
		} else if (f.tag == ENTRY_STATE) {
			uint64_t state = field_number(&f);
			node.state = state > NODE_DOWN ? NODE_UNFIT : (enum node_state)state;
		}
	}
	if (f.malformed || !node.name[0] || l->count == MAX_LISTED ||
	    (l->count > 0 && strcmp(l->nodes[l->count - 1].name, node.name) >= 0))
		return false;
	if (l->count == l->capacity) {
		size_t capacity = MAX(2 * l->capacity, 8);
		struct listed_node *nodes = realloc(l->nodes, capacity * sizeof node);
		if (!nodes)
			return false;
		l->nodes = nodes;
		l->capacity = capacity;
	}
	l->nodes[l->count++] = node;
	return true;
}

bool listing_add(struct listing *l, struct slice list, bool *more) {
	struct fields f = {.rest = list};
	*more = false;
	while (fields_next(&f)) {
		switch (f.tag) {
		case LISTING_SERVICE: name_parse(l->service, f.value); break;
		case LISTING_NUMBER: l->number = field_number(&f); break;
		case LISTING_ENTRY: f.malformed = !add_entry(l, f.value); break;
		case LISTING_MORE: *more = field_number(&f); break;
		case LISTING_REFUSAL: text_printable(l->refusal, sizeof l->refusal, f.value); break;
		default: break;
		}
	}
	return !f.malformed && l->service[0];
}

static int compare_names(const void *name, const void *node) {
	return strcmp(name, ((const struct listed_node *)node)->name);
}

enum node_state listing_state(const struct listing *l, const char *node) {
	const struct listed_node *found =
	    l->count ? bsearch(node, l->nodes, l->count, sizeof *l->nodes, compare_names) : NULL;
	return found ? found->state : NODE_UNLISTED;
}

void listing_clear(struct listing *l) {
	free(l->nodes);
	*l = (struct listing){0};
}
