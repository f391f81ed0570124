#include "agent/http/address_book.h"

#include <link.h>
#include <string.h>

#include "agent/profile/label.h"
#include "native/modules/image.h"
#include "native/modules/loader_lock.h"

enum {
    MADE_UP_STEP = 16,
    NAME_LIMIT = 1 << 20,
    ADDRESS_LIMIT = 1 << 22
};

// Clients ask for names in a later request.
static struct {
    pthread_mutex_t lock;
    struct string_pool names;
    struct idmap by_address; // real ones
} book = {PTHREAD_MUTEX_INITIALIZER};

struct search {
    const struct profile_module *wanted;
    uintptr_t bias;
    bool is_found;
};

static int check_object(struct dl_phdr_info *info, size_t size, void *argument) {
    struct search *search = argument;
    struct module module;
    struct elf_build_id id;
    search->bias = info->dlpi_addr;
    search->is_found = image_inspect(info, &module, &id) && module.start == search->wanted->start &&
                       module.end == search->wanted->end;
    return search->is_found;
}

static void find_module(void *search, struct loader_counts counts) {
    dl_iterate_phdr(check_object, search);
}

// Returns 0 if the frame has none.
static uint64_t real_address(const struct profile *profile, const struct profile_frame *frame) {
    uint32_t module = profile_function(profile, frame->function)->module;
    if (!module || frame->kind == FRAME_NATIVE_INLINED || frame->offset < 0)
        return 0;
    struct search search = {profile_module(profile, module)};
    loader_lock_run(find_module, &search);
    return search.is_found ? search.bias + (uint64_t)frame->offset : 0;
}

// google-pprof drops whatever stands in brackets, which is nearly all of `<T as Trait>::method`.
static void add_name(struct buffer *name, const struct profile *profile,
                     const struct profile_frame *frame) {
    label_add_frame(name, profile, frame, &(struct label_style){.dotted = true});
    bool is_bracketed = name->size > 0 && (name->data[0] == '<' || name->data[0] == '(');
    for (char *at = name->data; at && at < name->data + name->size; at++) {
        const char *bracket =
            is_bracketed || frame_kind_is_java(frame->kind) ? strchr("<>()", *at) : NULL;
        if (bracket)
            *at = *at == '<' || *at == '(' ? '{' : '}';
        else if ((unsigned char)*at < ' ')
            *at = ' ';
    }
}

uint64_t address_book_add(const struct profile *profile, uint32_t id) {
    const struct profile_frame *frame = profile_frame(profile, id);
    AUTO_BUFFER struct buffer text = {0};
    add_name(&text, profile, frame);
    // No client names an import stub by itself.
    uint64_t address = strstr(buffer_text(&text), "@plt") ? 0 : real_address(profile, frame);
    SCOPED_LOCK(&book.lock);
    if (string_pool_end(&book.names) > NAME_LIMIT) {
        text.size = 0;
        buffer_add_text(&text, "[lost: memory limit]");
    }
    uint32_t name = string_pool_add(&book.names, text.data, text.size);
    uint32_t known = idmap_get(&book.by_address, address);
    // Another library may have been there, and a client may still ask for that.
    if (address && (known ? known == name
                          : book.by_address.count < ADDRESS_LIMIT && name &&
                                idmap_put(&book.by_address, address, name)))
        return address;
    return name ? MADE_UP_START + (uint64_t)name * MADE_UP_STEP + MADE_UP_STEP / 2 : 0;
}

bool address_book_name(uint64_t address, struct buffer *out) {
    static const int nearby[] = {0, -1, 1, 2};
    SCOPED_LOCK(&book.lock);
    uint64_t name = address >= MADE_UP_START ? (address - MADE_UP_START) / MADE_UP_STEP : 0;
    for (size_t i = 0; !name && i < ARRAY_LEN(nearby); i++)
        name = idmap_get(&book.by_address, address + (uint64_t)nearby[i]);
    if (!name || name >= string_pool_end(&book.names))
        return false;
    buffer_add_text(out, string_pool_get(&book.names, (uint32_t)name));
    return true;
}
