// Checks the encoders and parsers against the file of golden bytes that is its argument.
#include "check.h"
#include "client.h"

static const char *path;

// The bytes last until the next call.
static struct slice golden(const char *name) {
	static uint8_t bytes[512];
	char line[1200], found[64], hex[1025];
	FILE *file = fopen(path, "r");
	CHECK(file);
	do
		CHECK(fgets(line, sizeof line, file));
	while (sscanf(line, "%63s %1024s", found, hex) != 2 || strcmp(found, name) != 0);
	fclose(file);
	for (size_t i = 0; hex[2 * i]; i++)
		bytes[i] = (uint8_t)strtoul((char[]){hex[2 * i], hex[2 * i + 1], 0}, NULL, 16);
	return (struct slice){bytes, strlen(hex) / 2};
}

static uint8_t scratch[2048];
static struct builder out = {scratch, 0, sizeof scratch};

static void expect(const char *name) {
	struct slice want = golden(name);
	fprintf(stderr, "%s\n", name);
	CHECK(out.size == want.size && memcmp(out.at, want.at, want.size) == 0);
	out.size = 0;
}

static void check_terms(const char *name, struct terms terms) {
	terms_encode(&terms, &out);
	expect(name);
	CHECK(terms_parse(&terms, golden(name)));
	terms_encode(&terms, &out);
	expect(name);
}

static void check_reason(const char *name, struct reason reason) {
	reason_encode(&reason, &out);
	expect(name);
	reason_parse(&reason, golden(name));
	reason_encode(&reason, &out);
	expect(name);
}

static void check_control(void) {
	struct offer offer = {.name = "kv", .epoch = 2, .file = {{7}}, .exclusive = true};
	offer_encode(&offer, &out);
	expect("offer");
	CHECK(offer_parse(&offer, golden("offered")) && strcmp(offer.refusal, "no") == 0 && offer.code == REFUSAL_STALE);
	struct introduction introduction = {.peer = {{1}}};
	introduction_encode(&introduction, &out);
	expect("introduce");
	CHECK(introduction_parse(&introduction, golden("introduced")) && introduction.ticket.bytes[0] == 2 &&
	      introduction.asked);
	follow_encode(&(struct follow){"kv", 3, false, true}, &out);
	expect("follow");
	struct listing listing = {0};
	bool more;
	CHECK(listing_add(&listing, golden("listing"), &more) && !more && listing.number == 3);
	CHECK(listing_state(&listing, "a") == NODE_FIT && listing_state(&listing, "b") == NODE_DRAINING &&
	      listing_state(&listing, "c") == NODE_UNLISTED);
	listing_clear(&listing);
}

static void check_message(void) {
	struct slice rest = golden("message");
	struct frame data, ping;
	put_raw(&out, rest.at, LIMIT_BYTES);
	rest = (struct slice){rest.at + LIMIT_BYTES, rest.size - LIMIT_BYTES};
	size_t first = rest.size;
	CHECK(wire_decode(&rest, &data));
	first -= rest.size;
	for (size_t size = 0; size < first; size++)
		CHECK(!wire_decode(&(struct slice){rest.at - first, size}, &ping));
	CHECK(data.kind == FRAME_DATA && data.flags == FLAG_FIN && data.path == 3 && data.offset == 0x102 &&
	      data.limit == 0x10000);
	CHECK(wire_decode(&rest, &ping) && rest.size == 0 && ping.kind == FRAME_PING && ping.offset == UINT64_C(1) << 48);
	out.size += wire_encode_header(out.at + out.size, &data);
	put_raw(&out, data.payload.at, data.payload.size);
	out.size += wire_encode_header(out.at + out.size, &ping);
	expect("message");
}

// Each is a word of the segment that a peer has set against the rules.
static void check_ring(void) {
	enum { RING = 64 << 10 };
	static _Alignas(8) uint8_t segment[RING_HEADER_BYTES + 2 * RING];
	const struct {
		uint64_t tail;
		uint32_t length;
	} cases[] = {{12, 1}, {RING + 8, 1}, {16, 0}, {16, 9}, {RING, 8193}, {16, UINT32_MAX}};
	for (size_t i = 0; i < COUNT(cases); i++) {
		struct ring ring = {.segment = segment, .ring_bytes = RING, .message_bytes = 8192, .out = 1};
		memcpy(segment, &cases[i].tail, 8);
		memcpy(segment + RING_HEADER_BYTES, &cases[i].length, 4);
		CHECK(!ring_next(&ring, &(struct slice){0}) && ring.corrupt);
	}
}

// The sanitized build keeps no blocks, but it does round their sizes.
static void check_pool(void) {
	struct pool pool = {0};
	for (size_t size = 0; size < 70000; size += 1 + size / 37)
		pool_put(&pool, memset(pool_get(&pool, size), 1, size));
}

int main(int argc, char **argv) {
	CHECK(argc == 2);
	path = argv[1];
	check_terms("terms", (struct terms){.node = "b",
	                                    .service = "kv",
	                                    .instance = {{1}},
	                                    .channel = {{2}},
	                                    .token = {{3}},
	                                    .generation = 300,
	                                    .kind = KIND_RECORDS,
	                                    .record_min = 1,
	                                    .record_max = 2,
	                                    .origin = "a",
	                                    .resume_window = 60 * SECOND});
	check_terms("terms-with-proofs", (struct terms){.service = "kv",
	                                                .channel = {{2}},
	                                                .opener = {{4}},
	                                                .instance_proof = {.file = {{5}}, .boot = {{6}}},
	                                                .opener_proof.forwarder = true,
	                                                .caller = "a",
	                                                .depth = 3,
	                                                .from_handler = true,
	                                                .inquiry = true,
	                                                .one_way = true,
	                                                .choosing = true});
	check_reason("gone", (struct reason){.code = END_UNKNOWN, .text = "hi", .gone = true});
	check_reason("no-service", (struct reason){.code = DETACH_NO_ROUTE, .cause = CAUSE_NO_SERVICE});
	check_control();
	check_message();
	header_encode(&(struct header){.type = RECORD_CALL, .length = 5, .id = 258, .value = SECOND}, out.at);
	out.size = HEADER_BYTES;
	put_raw(&out, "hello", 5);
	expect("call");
	CHECK(name_offset(hash_text("blocks")) == INT64_C(0x69b92393ee300000));
	check_ring();
	check_pool();
	return 0;
}
