# Seeds for cfi.c: small libraries with each kind of unwind data.
CFI_SEED_FLAGS_header :=
CFI_SEED_FLAGS_no_header := -Wl,--no-eh-frame-hdr
CFI_SEED_FLAGS_debug_frame := -g1 -fno-asynchronous-unwind-tables
CFI_SEED_FLAGS_compressed := -g1 -gz -fno-asynchronous-unwind-tables
CFI_SEED_FLAGS_bare := -fno-asynchronous-unwind-tables -fno-omit-frame-pointer

$(BUILD)/fuzz/seeds/cfi/%.so: java-test/matrix/shapes.c java-test/matrix/by_hand.s
	@mkdir -p $(@D)
	@$(CC) -O2 -fPIC -shared -nostdlib $(CFI_SEED_FLAGS_$*) -Wl,-z,norelro,-z,max-page-size=64 -o $@ $^

fuzzers: $(patsubst %,$(BUILD)/fuzz/seeds/cfi/%.so,header no_header debug_frame compressed bare)
