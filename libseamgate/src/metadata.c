#include "client.h"

enum { TAG_KEY = 1, TAG_VALUE = 2 };

// Reads what it can. A key that is absent is the empty one.
static bool next_pair(struct fields *f, struct sg_pair *pair) {
	struct slice key = slice_of("");
	while (fields_next(f)) {
		if (f->tag == TAG_KEY)
			key = f->value;
		if (f->tag == TAG_VALUE) {
			*pair = (struct sg_pair){(const char *)key.at, key.size, (const char *)f->value.at, f->value.size};
			return true;
		}
	}
	return false;
}

int sg_request_metadata(const sg_request *q, size_t index, struct sg_pair *pair) {
	struct sg_pair found;
	for (struct fields f = {.rest = {q->metadata, q->finished ? 0 : q->metadata_size}}; next_pair(&f, &found);) {
		if (index-- == 0) {
			*pair = found;
			return 1;
		}
	}
	return 0;
}

// Adds a pair, unless one of the later ones replaces it. It reports whether there was room.
static bool put_pair(struct builder *out, const struct sg_pair *pair, const struct sg_pair *later, size_t count) {
	for (size_t i = 0; i < count; i++) {
		if (later[i].key_size == pair->key_size &&
		    (pair->key_size == 0 || memcmp(later[i].key, pair->key, pair->key_size) == 0))
			return true;
	}
	if (pair->value_size == 0)
		return true;
	if (pair->key_size > SG_MAX_METADATA_BYTES || pair->value_size > SG_MAX_METADATA_BYTES)
		return false;
	size_t before = out->size;
	if (pair->key_size > 0)
		put_field(out, TAG_KEY, (struct slice){(const uint8_t *)pair->key, pair->key_size});
	size_t between = out->size;
	put_field(out, TAG_VALUE, (struct slice){(const uint8_t *)pair->value, pair->value_size});
	return (pair->key_size == 0 || between > before) && out->size > between;
}

int metadata_build(struct sg_client *c, struct builder *out, const struct sg_request *parent,
                   const struct sg_pair *pairs, size_t count) {
	for (size_t i = 0; i < count; i++) {
		if (!pairs || (!pairs[i].key && pairs[i].key_size > 0) || (!pairs[i].value && pairs[i].value_size > 0))
			return client_fail(c, SG_EINVAL, "metadata pair %zu has a size and no address", i);
	}
	bool fits = true;
	struct sg_pair inherited;
	if (parent) {
		for (struct fields f = {.rest = {parent->metadata, parent->metadata_size}}; fits && next_pair(&f, &inherited);)
			fits = put_pair(out, &inherited, pairs, count);
	}
	for (size_t i = 0; fits && i < count; i++)
		fits = put_pair(out, &pairs[i], pairs + i + 1, count - i - 1);
	return fits ? 0
	            : client_fail(c, SG_ETOOLARGE,
	                          "message too large: its metadata has over %d bytes; put large values in the message",
	                          SG_MAX_METADATA_BYTES);
}
