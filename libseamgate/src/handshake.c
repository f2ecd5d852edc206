#include "link.h"

#define MAGIC "SEAMGATE"
enum { MAGIC_BYTES = 8, NONCE_BYTES = 32 };
enum { TAG_NONCE = 1, TAG_RESUME_WINDOW = 5, TAG_CAPABILITIES = 6 };
enum { TAG_VERSION = 1, TAG_HELLO = 2, TAG_CAUSE = 3, TAG_REFUSAL = 4 };
enum { TAG_WINDOW = 1, TAG_MESSAGE_BYTES = 2, TAG_REQUIRED = 4 };
enum { CAUSE_OTHER = 1, CAUSE_WIRE = 3, CAUSE_ROLE = 7 };
enum { MIN_WINDOW = 4, MAX_WINDOW = 16384, OWN_CAPABILITIES = NAME_EPOCHS | CALLER_NODE | LISTINGS };

void handshake_preamble(const struct handshake *h, struct builder *out) {
	// The length, the role, and no cluster or node.
	const uint8_t fixed[] = {0, 0, (uint8_t)h->role, 0, 0};
	const uint8_t release_bytes = sizeof SEAMGATE_RELEASE - 1, versions[] = {1, 0, WIRE_VERSION},
	              capabilities = OWN_CAPABILITIES;
	put_raw(out, MAGIC, MAGIC_BYTES);
	put_raw(out, fixed, sizeof fixed);
	put_raw(out, &h->self, sizeof h->self);
	put_raw(out, &release_bytes, 1);
	put_raw(out, SEAMGATE_RELEASE, release_bytes);
	put_raw(out, versions, sizeof versions);
	put_field(out, TAG_NONCE, (struct slice){(const uint8_t *)h->nonce, NONCE_BYTES});
	put_field(out, TAG_CAPABILITIES, (struct slice){&capabilities, 1});
	store_be(out->at + MAGIC_BYTES, 2, out->size);
}

static bool take(struct slice *rest, size_t size, struct slice *part) {
	if (size > rest->size)
		return false;
	*part = (struct slice){rest->at, size};
	*rest = (struct slice){rest->at + size, rest->size - size};
	return true;
}

static bool take_counted(struct slice *rest, size_t each, struct slice *part) {
	return take(rest, 1, part) && take(rest, part->at[0] * each, part);
}

static bool parse_preamble(struct preamble *p, struct slice message) {
	struct slice rest = message, fixed, cluster, node, boot, release, versions;
	if (!take(&rest, MAGIC_BYTES + 3, &fixed) || memcmp(fixed.at, MAGIC, MAGIC_BYTES) != 0 ||
	    load_be(fixed.at + MAGIC_BYTES, 2) != message.size || !take_counted(&rest, 1, &cluster) ||
	    !take_counted(&rest, 1, &node) || !take(&rest, sizeof p->boot, &boot) || !take_counted(&rest, 1, &release) ||
	    !take_counted(&rest, 2, &versions))
		return false;
	*p = (struct preamble){.role = fixed.at[MAGIC_BYTES + 2]};
	if (!name_parse(p->node, node) && (node.size > 0 || p->role == ROLE_GATEWAY))
		return false;
	memcpy(&p->boot, boot.at, boot.size);
	text_printable(p->release, sizeof p->release, release);
	for (size_t at = 0; at < versions.size; at += 2)
		p->speaks_ours |= load_be(versions.at + at, 2) == WIRE_VERSION;

	bool nonce = false;
	struct fields f = {.rest = rest};
	while (fields_next(&f)) {
		if (f.tag == TAG_NONCE)
			nonce = f.value.size == NONCE_BYTES;
		else if (f.tag == TAG_RESUME_WINDOW)
			p->resume_window = (int64_t)at_most(field_number(&f), NEVER / 4);
		else if (f.tag == TAG_CAPABILITIES)
			p->capabilities = f.value.size ? f.value.at[0] & OWN_CAPABILITIES : 0;
	}
	return nonce && !f.malformed;
}

static void judge(struct handshake *h) {
	bool direct = h->role == ROLE_DIRECT;
	if (h->peer.role != (direct ? ROLE_DIRECT : ROLE_GATEWAY) && !(direct && h->peer.role == ROLE_CLIENT)) {
		h->cause = CAUSE_ROLE;
		FORMAT(h->why, "a process in role %d answers, where a %s was due: check the run directory", h->peer.role,
		       direct ? "neighbour" : "gateway");
	} else if (!h->peer.speaks_ours) {
		h->cause = CAUSE_WIRE;
		FORMAT(h->why,
		       "the C library speaks wire 2, and %s%s of release %s does not offer that: upgrade the older, or let it "
		       "offer wire 2%s",
		       direct ? "its neighbour" : "node ", h->peer.node, h->peer.release, direct ? "" : " with --local-wire");
	} else if (direct && !id_equal(h->peer.boot, h->expected)) {
		h->cause = CAUSE_OTHER;
		COPY(h->why, "another instance answers than the one that was introduced");
	}
}

static void put_verdict(const struct handshake *h, struct builder *out) {
	if (h->cause) {
		put_number(out, TAG_CAUSE, h->cause);
		put_text(out, TAG_REFUSAL, h->why);
		return;
	}
	uint8_t bytes[16];
	struct builder hello = BUILDER(bytes);
	put_number(&hello, TAG_WINDOW, OWN_WINDOW);
	put_number(&hello, TAG_MESSAGE_BYTES, h->message_bytes);
	put_number(out, TAG_VERSION, WIRE_VERSION);
	put_field(out, TAG_HELLO, built(&hello));
}

static bool parse_hello(struct handshake *h, struct slice hello) {
	uint64_t window = 0, message_bytes = 0, required = 0;
	struct fields f = {.rest = hello};
	while (fields_next(&f)) {
		if (f.tag == TAG_WINDOW)
			window = field_number(&f);
		else if (f.tag == TAG_MESSAGE_BYTES)
			message_bytes = field_number(&f);
		else if (f.tag == TAG_REQUIRED)
			required = field_number(&f);
	}
	if (f.malformed || window < MIN_WINDOW || window > MAX_WINDOW || message_bytes < MIN_MESSAGE_BYTES)
		return false;
	h->peer_window = (uint16_t)window;
	h->message_bytes = (size_t)MIN(h->message_bytes, message_bytes);
	if (required) {
		h->cause = CAUSE_WIRE;
		COPY(h->why, "the peer requires a feature of wire 2 that the C library lacks: upgrade the library");
	}
	return true;
}

// This end's own refusal stands, whatever the peer says.
static bool parse_verdict(struct handshake *h, struct slice message) {
	uint64_t version = 0, cause = 0;
	struct slice hello = {0}, refusal = {0};
	struct fields f = {.rest = message};
	while (fields_next(&f)) {
		if (f.tag == TAG_VERSION)
			version = field_number(&f);
		else if (f.tag == TAG_HELLO)
			hello = f.value;
		else if (f.tag == TAG_CAUSE)
			cause = field_number(&f);
		else if (f.tag == TAG_REFUSAL)
			refusal = f.value;
	}
	if (f.malformed || h->cause)
		return !f.malformed;
	if (refusal.size == 0)
		return version == WIRE_VERSION && parse_hello(h, hello);
	h->cause = MAX(cause, CAUSE_OTHER);
	text_printable(h->why, sizeof h->why, refusal);
	return true;
}

enum handshake_state handshake_step(struct handshake *h, struct slice message, struct builder *out) {
	if (h->received++ == 0) {
		if (!parse_preamble(&h->peer, message))
			return HANDSHAKE_MALFORMED;
		judge(h);
		if (h->dialler)
			put_verdict(h, out);
		else
			handshake_preamble(h, out);
		return HANDSHAKE_GOES_ON;
	}
	if (!parse_verdict(h, message))
		return HANDSHAKE_MALFORMED;
	if (!h->dialler)
		put_verdict(h, out);
	return h->cause ? HANDSHAKE_REFUSED : HANDSHAKE_DONE;
}
