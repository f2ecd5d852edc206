// The leaves that every floor uses. None of them knows the protocol.
#pragma once

#include <endian.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#define COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define OWNER(pointer, type, member) ((type *)(void *)((char *)(pointer)-offsetof(type, member)))
#define PRINTF(at) __attribute__((format(printf, at, (at) + 1)))

#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)

// Times are nanoseconds of the monotonic clock.
#define MILLISECOND INT64_C(1000000)
#define SECOND INT64_C(1000000000)
#define NEVER INT64_MAX

int64_t clock_now(void);

// Returns when a timeout ends. A negative one never does.
static inline int64_t deadline_after(int64_t now, int64_t timeout) {
	return timeout < 0 || timeout >= NEVER - now ? NEVER : now + timeout;
}

static inline uint64_t at_most(uint64_t value, uint64_t most) { return MIN(value, most); }

struct slice {
	const uint8_t *at;
	size_t size;
};

static inline uint64_t load_le(const uint8_t *at, size_t size) {
	uint64_t value = 0;
	memcpy(&value, at, size);
	return le64toh(value);
}

static inline void store_le(uint8_t *at, size_t size, uint64_t value) {
	value = htole64(value);
	memcpy(at, &value, size);
}

static inline uint64_t load_be(const uint8_t *at, size_t size) {
	uint64_t value = 0;
	for (size_t i = 0; i < size; i++)
		value = value << 8 | at[i];
	return value;
}

static inline void store_be(uint8_t *at, size_t size, uint64_t value) {
	for (size_t i = 0; i < size; i++)
		at[size - 1 - i] = (uint8_t)(value >> 8 * i);
}

// ---- Lists. A list is a ring with a node of its own, and a zeroed node is in none.

struct node {
	struct node *prev, *next;
};

static inline void list_init(struct node *list) { list->prev = list->next = list; }
static inline bool list_empty(const struct node *list) { return list->next == list; }
static inline bool listed(const struct node *node) { return node->next != NULL; }

static inline void list_insert_before(struct node *at, struct node *node) {
	*node = (struct node){at->prev, at};
	at->prev->next = node;
	at->prev = node;
}

static inline void list_append(struct node *list, struct node *node) { list_insert_before(list, node); }

// Does nothing to a node that is in no list.
static inline void list_remove(struct node *node) {
	if (!listed(node))
		return;
	node->prev->next = node->next;
	node->next->prev = node->prev;
	*node = (struct node){0};
}

// Returns the owner of the node after this one, whose member lies at offset, or NULL.
static inline void *list_after(const struct node *list, const struct node *node, size_t offset) {
	return node->next == list ? NULL : (char *)node->next - offset;
}

#define FIRST(list, type, member) ((type *)list_after(list, list, offsetof(type, member)))

// The body may remove the present element, and no other.
#define EACH(name, list, type, member)                                                                                 \
	for (type *name = FIRST(list, type, member), *name##_next;                                                         \
	     name && (name##_next = list_after(list, &name->member, offsetof(type, member)), true); name = name##_next)

// ---- table.c: a hash table whose entries lie in their owners. A zeroed one is empty, and adding cannot fail.

struct entry {
	struct entry *next;
	uint64_t key;
};

struct table {
	struct entry **buckets;
	struct entry *only; // the one bucket, until there is memory for more
	size_t mask, count;
};

void table_add(struct table *table, struct entry *entry, uint64_t key);
// Does nothing to an entry that the table does not have.
void table_remove(struct table *table, struct entry *entry);
// Returns an entry with that key: the first, or the one behind after.
struct entry *table_find(struct table *table, uint64_t key, const struct entry *after);
void table_free(struct table *table);
uint64_t hash_text(const char *text); // 64-bit FNV-1a

// ---- pool.c: blocks that are used again, so that the steady state allocates nothing. A zeroed pool is empty.

enum { POOL_CLASSES = 96 };

struct pool {
	struct {
		struct block *first;
		size_t count, least;
	} spare[POOL_CLASSES];
	size_t spare_count;
};

// Returns NULL if there is no memory.
void *pool_get(struct pool *pool, size_t size);
void pool_put(struct pool *pool, void *bytes);
// Frees the blocks that have not been needed since the last trim.
void pool_trim(struct pool *pool);
void pool_free(struct pool *pool);

// ---- queue.c: bytes in order. It grows as needed, so its owner must bound it.

struct queue {
	struct pool *pool;
	uint8_t *bytes;
	size_t capacity, head, size;
};

// Makes room for size more bytes, so that appending them cannot fail.
bool queue_reserve(struct queue *queue, size_t size);
bool queue_append(struct queue *queue, const void *bytes, size_t size);
// Returns the bytes from offset on that lie together. They are valid until the queue changes.
struct slice queue_peek(const struct queue *queue, size_t offset);
void queue_drop(struct queue *queue, size_t size);
void queue_free(struct queue *queue);

// ---- text.c

enum { NAME_BYTES = 128 + 1, NOTICE_TEXT_BYTES = 1024 + 1, TEXT_BYTES = 2048, ID_TEXT_BYTES = 32 + 1 };

// These cut the text off where the buffer ends.
PRINTF(3) void text_format(char *to, size_t capacity, const char *format, ...);
PRINTF(3) void text_append(char *to, size_t capacity, const char *format, ...);
void text_copy(char *to, size_t capacity, const char *from);
// Copies what a peer sent, with each control character and invalid byte replaced.
void text_printable(char *to, size_t capacity, struct slice from);
// Writes a duration as Go does: 1m0s, 250ms.
void text_duration(char *to, size_t capacity, int64_t duration);

#define FORMAT(array, ...) text_format(array, sizeof(array), __VA_ARGS__)
#define COPY(array, from) text_copy(array, sizeof(array), from)

static inline struct slice slice_of(const char *text) { return (struct slice){(const uint8_t *)text, strlen(text)}; }

// Returns the text of an errno, which may lie in buffer.
const char *errno_text(int code, char *buffer, size_t capacity);
#define ERRNO_TEXT(code) errno_text(code, (char[96]){0}, 96)

// ---- ident.c: random ids, names and targets.

struct id {
	uint8_t bytes[16];
};

// Returns a zero id if the kernel gives no random bytes.
struct id id_new(void);
void id_text(struct id id, char to[ID_TEXT_BYTES]);
static inline bool id_equal(struct id a, struct id b) { return memcmp(&a, &b, sizeof a) == 0; }
static inline bool id_zero(struct id id) { return id_equal(id, (struct id){0}); }

// Copies the name of a node, cluster or service. If it is none, to is left empty.
bool name_parse(char to[NAME_BYTES], struct slice from);
// Is name_parse, and says in why what is wrong with the name of a what.
bool name_check(char to[NAME_BYTES], struct slice from, const char *what, char why[TEXT_BYTES]);

enum { MAX_NODES = 32, TARGET_TEXT_BYTES = (MAX_NODES + 1) * NAME_BYTES };

struct nodes {
	size_t count;
	char names[MAX_NODES][NAME_BYTES];
};

// A target with no node is local, unless it is for any.
struct target {
	char service[NAME_BYTES];
	bool any;
	struct nodes nodes;
};

bool target_parse(struct target *target, const char *text, char why[TEXT_BYTES]);
void target_text(const struct target *target, char to[TARGET_TEXT_BYTES]);

// ---- tagged.c: tagged fields.

// What does not fit the buffer is left out.
struct builder {
	uint8_t *at;
	size_t size, capacity;
};

#define BUILDER(array) ((struct builder){array, 0, sizeof(array)})
static inline struct slice built(const struct builder *b) { return (struct slice){b->at, b->size}; }

void put_raw(struct builder *b, const void *bytes, size_t size);
void put_field(struct builder *b, uint64_t tag, struct slice value);
// These write nothing for zero, or for an empty text.
void put_number(struct builder *b, uint64_t tag, uint64_t value);
void put_text(struct builder *b, uint64_t tag, const char *text);
void put_id(struct builder *b, uint64_t tag, struct id id);

struct fields {
	struct slice rest, value;
	uint64_t tag;
	bool malformed;
};

// Moves to the next field. It stops at the end, and once anything was malformed.
bool fields_next(struct fields *f);
uint64_t field_number(struct fields *f);
struct id field_id(struct fields *f);
