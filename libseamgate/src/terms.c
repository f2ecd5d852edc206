#include "channel.h"

enum {
	TAG_NODE = 1,
	TAG_SERVICE,
	TAG_INSTANCE,
	TAG_CHANNEL,
	TAG_TOKEN,
	TAG_GENERATION,
	TAG_KIND,
	TAG_RECORD_MIN,
	TAG_RECORD_MAX,
	TAG_ORIGIN,
	TAG_RESUME_MILLIS,
	TAG_OPENER,
	TAG_INSTANCE_PROOF,
	TAG_OPENER_PROOF,
	TAG_CALLER,
	TAG_DEPTH,
	TAG_FROM_HANDLER,
	TAG_INQUIRY,
	TAG_ONE_WAY,
	TAG_CHOOSING,
};
enum { TAG_FILE = 1, TAG_BOOT, TAG_FORWARDER };

// Keeps a far endpoint from pinning state for ever.
enum { MAX_RESUME_MILLIS = 24 * 60 * 60 * 1000 };

bool proof_zero(const struct proof *proof) { return id_zero(proof->file) && id_zero(proof->boot) && !proof->forwarder; }

static void put_proof(struct builder *out, uint64_t tag, const struct proof *proof) {
	uint8_t bytes[48];
	struct builder inner = BUILDER(bytes);
	put_id(&inner, TAG_FILE, proof->file);
	put_id(&inner, TAG_BOOT, proof->boot);
	put_number(&inner, TAG_FORWARDER, proof->forwarder);
	if (inner.size > 0)
		put_field(out, tag, built(&inner));
}

// A malformed proof proves nothing, which is always safe.
static struct proof parse_proof(struct slice list) {
	struct proof proof = {0};
	struct fields f = {.rest = list};
	while (fields_next(&f)) {
		if (f.tag == TAG_FILE)
			proof.file = field_id(&f);
		else if (f.tag == TAG_BOOT)
			proof.boot = field_id(&f);
		else if (f.tag == TAG_FORWARDER)
			proof.forwarder = field_number(&f);
	}
	return f.malformed ? (struct proof){0} : proof;
}

void terms_encode(const struct terms *t, struct builder *out) {
	put_text(out, TAG_NODE, t->node);
	put_text(out, TAG_SERVICE, t->service);
	put_id(out, TAG_INSTANCE, t->instance);
	put_id(out, TAG_CHANNEL, t->channel);
	put_id(out, TAG_TOKEN, t->token);
	put_number(out, TAG_GENERATION, t->generation);
	put_number(out, TAG_KIND, t->kind);
	put_number(out, TAG_RECORD_MIN, t->record_min);
	put_number(out, TAG_RECORD_MAX, t->record_max);
	put_text(out, TAG_ORIGIN, t->origin);
	put_number(out, TAG_RESUME_MILLIS, (uint64_t)(t->resume_window / MILLISECOND));
	put_id(out, TAG_OPENER, t->opener);
	put_proof(out, TAG_INSTANCE_PROOF, &t->instance_proof);
	put_proof(out, TAG_OPENER_PROOF, &t->opener_proof);
	put_text(out, TAG_CALLER, t->caller);
	put_number(out, TAG_DEPTH, t->depth);
	put_number(out, TAG_FROM_HANDLER, t->from_handler);
	put_number(out, TAG_INQUIRY, t->inquiry);
	put_number(out, TAG_ONE_WAY, t->one_way);
	put_number(out, TAG_CHOOSING, t->choosing);
}

bool terms_parse(struct terms *t, struct slice list) {
	*t = (struct terms){0};
	bool good_node = true;
	struct fields f = {.rest = list};
	while (fields_next(&f)) {
		switch (f.tag) {
		case TAG_NODE: good_node = name_parse(t->node, f.value) || f.value.size == 0; break;
		case TAG_SERVICE: name_parse(t->service, f.value); break;
		case TAG_INSTANCE: t->instance = field_id(&f); break;
		case TAG_CHANNEL: t->channel = field_id(&f); break;
		case TAG_TOKEN: t->token = field_id(&f); break;
		case TAG_GENERATION: t->generation = field_number(&f); break;
		case TAG_KIND: t->kind = field_number(&f); break;
		case TAG_RECORD_MIN: t->record_min = field_number(&f); break;
		case TAG_RECORD_MAX: t->record_max = field_number(&f); break;
		case TAG_ORIGIN: name_parse(t->origin, f.value); break;
		case TAG_RESUME_MILLIS:
			t->resume_window = (int64_t)at_most(field_number(&f), MAX_RESUME_MILLIS) * MILLISECOND;
			break;
		case TAG_OPENER: t->opener = field_id(&f); break;
		case TAG_INSTANCE_PROOF: t->instance_proof = parse_proof(f.value); break;
		case TAG_OPENER_PROOF: t->opener_proof = parse_proof(f.value); break;
		case TAG_CALLER: name_parse(t->caller, f.value); break;
		case TAG_DEPTH: t->depth = field_number(&f); break;
		case TAG_FROM_HANDLER: t->from_handler = field_number(&f); break;
		case TAG_INQUIRY: t->inquiry = field_number(&f); break;
		case TAG_ONE_WAY: t->one_way = field_number(&f); break;
		case TAG_CHOOSING: t->choosing = field_number(&f); break;
		default: break;
		}
	}
	return !f.malformed && good_node && t->service[0] && !id_zero(t->channel);
}
