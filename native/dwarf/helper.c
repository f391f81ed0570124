#include "native/dwarf/helper.h"

#include <malloc.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>

#include "native/base/string_pool.h"
#include "native/dwarf/helper_image.h"
#include "native/dwarf/helper_limits.h"

enum {
    IDLE_MS = 10000, // after which it gives back all that it can
    WORKING_MEMORY = 96 << 20,
    WORKING_PAGES = 64 << 20
};

struct helper {
    struct debug_info_options options;
    uint64_t memory_cap;
    uint64_t memory_at_rest;
    VEC(struct helper_image *) images;
};

struct lookup {
    uint32_t unit;
    uint32_t index;
    uint32_t first_frame;
    uint32_t frame_count;
};

struct reply {
    struct string_pool strings;
    VEC(struct helper_frame) frames;
    struct lookup lookups[HELPER_BATCH_LIMIT];
};

static void require(bool has_memory) {
    if (!has_memory)
        helper_limits_die_of_memory();
}

static void release(struct helper *helper, bool units_too) {
    VEC_EACH (image, &helper->images) {
        if ((*image)->info && units_too)
            debug_info_drop_units((*image)->info);
        if ((*image)->info)
            debug_info_drop_pages((*image)->info);
    }
    if (units_too) {
        malloc_trim(0);
        helper->memory_at_rest = helper_limits_memory().own;
    }
}

// Called before each unit, so the rest of the cap is there for the largest one.
static void keep_to_budget(struct helper *helper) {
    struct helper_memory memory = helper_limits_memory();
    bool is_full =
        memory.own > helper->memory_at_rest + MIN(helper->memory_cap / 4, WORKING_MEMORY);
    if (is_full || memory.of_files > MIN(helper->memory_cap / 4, WORKING_PAGES))
        release(helper, is_full);
    helper_limits_renew_time();
}

static void open_image(struct helper *helper, struct helper_request *request, int fd) {
    request->open.path[sizeof request->open.path - 1] = '\0';
    request->open.build_id.size = MIN(request->open.build_id.size, ELF_BUILD_ID_MAX);
    // Copies in memory are no part of the data limit, so they get one of their own.
    struct debug_info_options options = helper->options;
    options.memory_limit = helper->memory_cap / 2;
    VEC_EACH (other, &helper->images)
        if ((*other)->info)
            options.memory_limit -=
                MIN(options.memory_limit, debug_info_fixed_bytes((*other)->info));
    keep_to_budget(helper);
    struct helper_image *image = malloc(sizeof *image);
    require(image);
    helper_image_init(image, request, fd, options);
    require(VEC_PUSH(&helper->images, image));
}

static struct helper_image *find_image(const struct helper *helper, uint32_t id) {
    VEC_EACH (image, &helper->images)
        if ((*image)->id == id)
            return *image;
    helper_limits_die("was asked about a file that it does not have");
}

static void close_image(struct helper *helper, uint32_t id) {
    VEC_EACH (image, &helper->images) {
        if ((*image)->id == id) {
            helper_image_deinit(*image);
            free(*image);
            *image = helper->images.items[--helper->images.count];
            return;
        }
    }
}

static uint32_t add_string(struct reply *reply, const char *text) {
    uint32_t id = string_pool_add(&reply->strings, text, strlen(text));
    require(!reply->strings.bytes.failed);
    // The text of a reply starts with the empty string.
    return id ? (uint32_t)reply->strings.offsets.items[id - 1] + 1 : 0;
}

static int compare_units(const void *left, const void *right) {
    const struct lookup *a = left;
    const struct lookup *b = right;
    return (a->unit > b->unit) - (a->unit < b->unit);
}

static int compare_indexes(const void *left, const void *right) {
    return (int)((const struct lookup *)left)->index - (int)((const struct lookup *)right)->index;
}

static void look_up(struct helper *helper, struct helper_image *image, const uint64_t *offsets,
                    size_t count, struct reply *reply) {
    struct lookup *lookups = reply->lookups;
    for (uint32_t i = 0; i < count; i++)
        lookups[i] =
            (struct lookup){image->info ? debug_info_unit_of(image->info, offsets[i]) : 0, i};
    qsort(lookups, count, sizeof *lookups, compare_units);
    for (struct lookup *lookup = lookups; lookup < lookups + count; lookup++) {
        if (lookup == lookups || lookup->unit != lookup[-1].unit)
            keep_to_budget(helper);
        const struct source_frame *frames;
        lookup->first_frame = (uint32_t)reply->frames.count;
        lookup->frame_count = (uint32_t)helper_image_find(image, offsets[lookup->index], &frames);
        for (size_t i = 0; i < lookup->frame_count; i++) {
            struct helper_frame frame = {.line = frames[i].line,
                                         .is_mangled = frames[i].is_mangled};
            frame.name = add_string(reply, frames[i].name);
            frame.file = add_string(reply, frames[i].file);
            require(VEC_PUSH(&reply->frames, frame));
        }
    }
    qsort(lookups, count, sizeof *lookups, compare_indexes);
}

static void add_word(struct buffer *out, uint32_t word) {
    buffer_add(out, &word, sizeof word);
}

static void send_reply(struct reply *reply, size_t count, const char *problem) {
    AUTO_BUFFER struct buffer out = {0};
    uint32_t problem_string = add_string(reply, problem);
    add_word(&out, (uint32_t)reply->strings.bytes.size + 1);
    buffer_add_byte(&out, '\0');
    buffer_add(&out, reply->strings.bytes.data, reply->strings.bytes.size);
    add_word(&out, problem_string);
    for (const struct lookup *lookup = reply->lookups; lookup < reply->lookups + count; lookup++) {
        add_word(&out, lookup->frame_count);
        if (lookup->frame_count > 0)
            buffer_add(&out, reply->frames.items + lookup->first_frame,
                       lookup->frame_count * sizeof(struct helper_frame));
    }
    require(!out.failed);
    for (size_t at = 0, size; at < out.size; at += size) {
        size = MIN(out.size - at, HELPER_PACKET_LIMIT - 1);
        char type = at + size < out.size ? HELPER_PART : HELPER_LAST_PART;
        struct iovec parts[] = {{&type, 1}, {out.data + at, size}};
        if (sendmsg(STDIN_FILENO, &(struct msghdr){.msg_iov = parts, .msg_iovlen = 2},
                    MSG_NOSIGNAL) < 0)
            _exit(1);
    }
}

static void answer(struct helper *helper, const struct helper_request *request, size_t count) {
    struct helper_image *image = find_image(helper, request->image);
    AUTO_FREE struct reply *reply = calloc(1, sizeof *reply);
    require(reply);
    helper_image_drop_if_changed(image);
    look_up(helper, image, request->offsets, count, reply);
    if (helper_image_drop_if_changed(image))
        look_up(helper, image, request->offsets, count, reply);
    send_reply(reply, count, helper_image_problem(image));
    string_pool_deinit(&reply->strings);
    VEC_DEINIT(&reply->frames);
}

// Returns the request's size, and the descriptor that came with it or -1.
static ssize_t receive(struct helper_request *request, int *fd) {
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof *fd)];
    struct msghdr message = {.msg_iov = &(struct iovec){request, sizeof *request},
                             .msg_iovlen = 1,
                             .msg_control = control,
                             .msg_controllen = sizeof control};
    ssize_t size = recvmsg(STDIN_FILENO, &message, MSG_CMSG_CLOEXEC);
    struct cmsghdr *header = size > 0 ? CMSG_FIRSTHDR(&message) : NULL;
    *fd = -1;
    if (header && header->cmsg_type == SCM_RIGHTS)
        memcpy(fd, CMSG_DATA(header), sizeof *fd);
    return size;
}

void helper_serve(uint64_t memory_limit, const struct debug_folders *folders) {
    guard_is_direct = true; // a fault ends this process, which is what it is for
    struct helper helper = {
        .options = {.folders = folders, .out_of_memory = helper_limits_die_of_memory},
        .memory_cap = helper_limits_apply(memory_limit)};
    struct helper_request request;
    const ssize_t header_size = offsetof(struct helper_request, offsets);
    for (;;) {
        if (poll(&(struct pollfd){STDIN_FILENO, POLLIN}, 1, IDLE_MS) == 0)
            release(&helper, true);
        int fd;
        ssize_t size = receive(&request, &fd);
        if (size < header_size)
            _exit(0);
        if (request.type == HELPER_OPEN)
            open_image(&helper, &request, fd);
        else if (request.type == HELPER_CLOSE)
            close_image(&helper, request.image);
        else
            answer(&helper, &request, (size_t)(size - header_size) / sizeof *request.offsets);
    }
}
