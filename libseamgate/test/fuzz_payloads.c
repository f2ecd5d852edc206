// Every payload of tagged fields, and targets.
#include "check.h"
#include "client.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
	struct slice input = {data, size};
	uint8_t first[MAX_TERMS_BYTES], second[MAX_TERMS_BYTES];
	struct builder once = BUILDER(first), twice = BUILDER(second);
	struct terms terms;
	if (terms_parse(&terms, input)) {
		terms_encode(&terms, &once);
		CHECK(terms_parse(&terms, built(&once)));
		terms_encode(&terms, &twice);
		CHECK(once.size == twice.size && memcmp(first, second, once.size) == 0);
	}
	struct reason reason;
	reason_parse(&reason, input);
	CHECK(!strpbrk(reason.text, "\n\r\033"));
	offer_parse(&(struct offer){0}, input);
	introduction_parse(&(struct introduction){0}, input);
	struct listing listing = {0};
	listing_add(&listing, input, &(bool){0});
	listing_clear(&listing);
	sg_request_metadata(&(struct sg_request){.metadata = (uint8_t *)data, .metadata_size = size}, 3,
	                    &(struct sg_pair){0});

	struct target target;
	char *text = strndup(size ? (const char *)data : "", size), why[TEXT_BYTES], canonical[TARGET_TEXT_BYTES];
	if (target_parse(&target, text, why)) {
		target_text(&target, canonical);
		CHECK(target_parse(&target, canonical, why));
	}
	free(text);
	return 0;
}
