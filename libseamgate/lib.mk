# The C library. The top Makefile includes this, and needs no C compiler for its other targets.
PREFIX ?= /usr/local
# Where `make lib` writes.
LIB_OUT ?= bin
CFLAGS ?= -O2 -g
OBJCOPY ?= objcopy
CLANG ?= clang

LIB_RELEASE := $(patsubst v%,%,$(or $(RELEASE),$(DIST_RELEASE)))
SONAME := libseamgate.so.0
LIB_OBJ := $(LIB_OUT)/obj
LIB_SOURCES := $(sort $(wildcard libseamgate/src/*.c))
LIB_HEADERS := $(wildcard libseamgate/*/*.h) libseamgate/lib.mk $(LIB_OBJ)/release
LIB_FILES := $(wildcard libseamgate/*/*.[ch] libseamgate/*/*.cpp)
C_FLAGS := -std=c11 -D_GNU_SOURCE -D_FILE_OFFSET_BITS=64 -DSEAMGATE_RELEASE='"$(LIB_RELEASE)"' -Ilibseamgate/include \
	-Wall -Wextra -Wshadow -Wconversion -ffile-prefix-map='$(CURDIR)'=.
CXX_FLAGS := -std=c++17 -Ilibseamgate/include -Wall -Wextra -Werror
HARDEN := -fstack-protector-strong
LINK_FLAGS := -Wl,-z,relro,-z,now
SANITIZE := -O1 -g -fsanitize=address,undefined -fno-sanitize-recover=all -DPOOL_KEEPS_NOTHING -Ilibseamgate/src
LIB_FUZZERS := link handshake payloads records

.PHONY: lib install lib-tests lint-lib fuzz-lib FORCE
.SECONDARY:

lib: $(addprefix $(LIB_OUT)/,libseamgate.so libseamgate.a seamgate-c)

install: lib
	install -D -m 644 -t '$(DESTDIR)$(PREFIX)/include' libseamgate/include/seamgate.h
	install -D -m 644 -t '$(DESTDIR)$(PREFIX)/lib' $(LIB_OUT)/$(SONAME) $(LIB_OUT)/libseamgate.a
	ln -sf $(SONAME) '$(DESTDIR)$(PREFIX)/lib/libseamgate.so'
	install -D -t '$(DESTDIR)$(PREFIX)/bin' $(LIB_OUT)/seamgate-c
	sed 's/@RELEASE@/$(LIB_RELEASE)/' libseamgate/seamgate.pc.in >$(LIB_OBJ)/seamgate.pc
	install -D -m 644 -t '$(DESTDIR)$(PREFIX)/lib/pkgconfig' $(LIB_OBJ)/seamgate.pc

# It changes only with the release, and then everything is built again.
$(LIB_OBJ)/release: FORCE
	@mkdir -p $(@D) && { echo '$(LIB_RELEASE)' | cmp -s - $@ || echo '$(LIB_RELEASE)' >$@; }

$(LIB_OBJ)/%.o: libseamgate/src/%.c $(LIB_HEADERS)
	$(CC) $(C_FLAGS) $(HARDEN) -fPIC -fno-semantic-interposition $(CFLAGS) -c -o $@ $<

# One object with only the public names global, so that a static link cannot clash with a program's own.
$(LIB_OBJ)/libseamgate.o: $(LIB_SOURCES:libseamgate/src/%.c=$(LIB_OBJ)/%.o)
	$(CC) -r -nostdlib -o $@ $^
	$(OBJCOPY) --wildcard --keep-global-symbol='sg_*' $@

$(LIB_OUT)/libseamgate.a: $(LIB_OBJ)/libseamgate.o
	$(AR) rcsD $@ $<

$(LIB_OUT)/$(SONAME): $(LIB_OBJ)/libseamgate.o libseamgate/seamgate.map
	$(CC) -shared $(LINK_FLAGS) -Wl,-z,defs,-soname,$(SONAME),--version-script,libseamgate/seamgate.map $(CFLAGS) -o $@ $<

$(LIB_OUT)/libseamgate.so: $(LIB_OUT)/$(SONAME)
	ln -sf $(SONAME) $@

$(LIB_OUT)/seamgate-c: $(sort $(wildcard libseamgate/cmd/*.c)) $(LIB_OUT)/libseamgate.a $(LIB_HEADERS)
	$(CC) $(C_FLAGS) $(HARDEN) $(LINK_FLAGS) $(CFLAGS) -o $@ $(filter %.c %.a,$^)

# The programs that e2e/clib runs. Those in test/ have AddressSanitizer and UndefinedBehaviorSanitizer.
lib-tests: lib $(addprefix $(LIB_OUT)/test/,seamgate-c api golden load core blockstore) $(LIB_OUT)/steady

$(LIB_OBJ)/%.san.o: libseamgate/src/%.c $(LIB_HEADERS)
	$(CLANG) $(C_FLAGS) $(SANITIZE) -fsanitize=fuzzer-no-link -c -o $@ $<

SANITIZED := $(LIB_SOURCES:libseamgate/src/%.c=$(LIB_OBJ)/%.san.o)

$(LIB_OUT)/test/%: libseamgate/test/%.c $(SANITIZED)
	@mkdir -p $(@D)
	$(CLANG) $(C_FLAGS) $(SANITIZE) -o $@ $^

$(LIB_OUT)/test/seamgate-c: $(wildcard libseamgate/cmd/*.c) $(SANITIZED)
	@mkdir -p $(@D)
	$(CLANG) $(C_FLAGS) $(SANITIZE) -o $@ $^

$(LIB_OUT)/test/blockstore: libseamgate/example/blockstore.cpp $(SANITIZED)
	@mkdir -p $(@D)
	$(CLANG)++ $(CXX_FLAGS) $(SANITIZE) -o $@ $^

$(LIB_OUT)/steady: libseamgate/test/steady.c $(LIB_OUT)/libseamgate.a
	$(CC) $(C_FLAGS) $(CFLAGS) -Wl,--wrap=malloc,--wrap=calloc,--wrap=realloc -o $@ $^

$(LIB_OUT)/fuzz/%: libseamgate/test/fuzz_%.c $(SANITIZED)
	@mkdir -p $@.corpus
	$(CLANG) $(C_FLAGS) $(SANITIZE) -fsanitize=fuzzer -o $@ $^

# A failure leaves its input beside the fuzzer, and the rest still run. FUZZTIME is in s, m or h, or x for a count.
fuzz-lib: $(LIB_FUZZERS:%=$(LIB_OUT)/fuzz/%)
	@t='$(FUZZTIME)'; n=$${t%?}; case $$t in *x) limit=-runs=$$n;; *h) limit=-max_total_time=$$((n * 3600));; \
		*m) limit=-max_total_time=$$((n * 60));; *) limit=-max_total_time=$$n;; esac; \
	failed=; for fuzzer in $^; do \
		echo "== $$fuzzer"; \
		$$fuzzer $$limit -verbosity=0 -print_funcs=0 -print_final_stats=1 -artifact_prefix=$$fuzzer. $$fuzzer.corpus || failed="$$failed $$fuzzer"; \
	done; [ -z "$$failed" ] || { echo "failed:$$failed"; exit 1; }

lint-lib:
	clang-format --dry-run --Werror $(LIB_FILES)
	$(CC) -std=c11 -pedantic -Wall -Wextra -Werror -fsyntax-only -x c libseamgate/include/seamgate.h
	$(CXX) $(CXX_FLAGS) -pedantic -fsyntax-only -x c++ libseamgate/include/seamgate.h
	$(CC) $(C_FLAGS) -Ilibseamgate/src -Werror -fsyntax-only $(filter %.c,$(LIB_FILES))
	printf '%s\n' libseamgate/example/*.cpp $(LIB_SOURCES) libseamgate/cmd/*.c | xargs -P "$$(nproc)" -I FILE sh -c \
		'case FILE in *.c) std=c11;; *) std=c++17;; esac; clang-tidy --quiet FILE -- -std=$$std -fno-caret-diagnostics \
		-D_GNU_SOURCE -DSEAMGATE_RELEASE=\"0\" -Ilibseamgate/include -Xclang -analyzer-config -Xclang max-nodes=10000'
