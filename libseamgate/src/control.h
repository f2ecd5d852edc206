// The payloads that pass between a client and its gateway, and go no further.
#pragma once

#include "base.h"

enum refusal_code { REFUSAL_FINAL, REFUSAL_TAKEN, REFUSAL_STALE };

// Of Offer, Offered and Withdraw.
struct offer {
	char name[NAME_BYTES], refusal[NOTICE_TEXT_BYTES];
	uint64_t code, epoch;
	struct id file;
	bool exclusive;
};

void offer_encode(const struct offer *offer, struct builder *out);
bool offer_parse(struct offer *offer, struct slice list);

struct introduction {
	struct id peer, ticket;
	bool asked;
};

void introduction_encode(const struct introduction *introduction, struct builder *out);
bool introduction_parse(struct introduction *introduction, struct slice list);

struct follow {
	const char *service;
	uint64_t number;
	bool stop, renewal;
};

void follow_encode(const struct follow *follow, struct builder *out);

enum node_state { NODE_UNLISTED = -1, NODE_FIT, NODE_UNFIT, NODE_ABSENT, NODE_DRAINING, NODE_DOWN };

// The nodes that offer a service, in order of name. A zeroed one is empty.
struct listing {
	char service[NAME_BYTES], refusal[NOTICE_TEXT_BYTES];
	uint64_t number;
	struct listed_node {
		char name[NAME_BYTES];
		enum node_state state;
	} * nodes;
	size_t count, capacity;
};

// Takes the payload of one Listing frame, and sets whether another follows.
bool listing_add(struct listing *listing, struct slice list, bool *more);
enum node_state listing_state(const struct listing *listing, const char *node);
void listing_clear(struct listing *listing);
