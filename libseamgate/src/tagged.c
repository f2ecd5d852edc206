#include "base.h"

enum { MAX_VARINT_BYTES = 10 };

static size_t encode_varint(uint8_t *to, uint64_t value) {
	size_t size = 0;
	for (; value >= 0x80; value >>= 7)
		to[size++] = (uint8_t)(value | 0x80);
	to[size] = (uint8_t)value;
	return size + 1;
}

static bool take_varint(struct slice *from, uint64_t *value) {
	*value = 0;
	for (size_t i = 0; i < MIN(from->size, MAX_VARINT_BYTES); i++) {
		uint8_t byte = from->at[i];
		if (i == MAX_VARINT_BYTES - 1 && byte > 1)
			return false;
		*value |= (uint64_t)(byte & 0x7f) << 7 * i;
		if (byte < 0x80) {
			*from = (struct slice){from->at + i + 1, from->size - i - 1};
			return true;
		}
	}
	return false;
}

void put_raw(struct builder *b, const void *bytes, size_t size) {
	if (size == 0 || size > b->capacity - b->size)
		return;
	memcpy(b->at + b->size, bytes, size);
	b->size += size;
}

void put_field(struct builder *b, uint64_t tag, struct slice value) {
	uint8_t head[2 * MAX_VARINT_BYTES];
	size_t size = encode_varint(head, tag);
	size += encode_varint(head + size, value.size);
	if (size + value.size > b->capacity - b->size)
		return;
	put_raw(b, head, size);
	put_raw(b, value.at, value.size);
}

void put_number(struct builder *b, uint64_t tag, uint64_t value) {
	uint8_t bytes[MAX_VARINT_BYTES];
	if (value)
		put_field(b, tag, (struct slice){bytes, encode_varint(bytes, value)});
}

void put_text(struct builder *b, uint64_t tag, const char *text) {
	if (*text)
		put_field(b, tag, slice_of(text));
}

void put_id(struct builder *b, uint64_t tag, struct id id) {
	if (!id_zero(id))
		put_field(b, tag, (struct slice){id.bytes, sizeof id.bytes});
}

bool fields_next(struct fields *f) {
	if (f->malformed || f->rest.size == 0)
		return false;
	uint64_t size;
	if (!take_varint(&f->rest, &f->tag) || !take_varint(&f->rest, &size) || size > f->rest.size) {
		f->malformed = true;
		return false;
	}
	f->value = (struct slice){f->rest.at, (size_t)size};
	f->rest = (struct slice){f->rest.at + size, f->rest.size - (size_t)size};
	return true;
}

uint64_t field_number(struct fields *f) {
	struct slice rest = f->value;
	uint64_t value;
	if (take_varint(&rest, &value) && rest.size == 0)
		return value;
	f->malformed = true;
	return 0;
}

struct id field_id(struct fields *f) {
	struct id id = {0};
	if (f->value.size == sizeof id.bytes)
		memcpy(id.bytes, f->value.at, sizeof id.bytes);
	else
		f->malformed = true;
	return id;
}
