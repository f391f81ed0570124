#include "agent/cli/run/hub.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "native/base/own_thread.h"

static bool make_token(char token[SHARED_TOKEN_SIZE]) {
    uint8_t bytes[SHARED_TOKEN_SIZE / 2];
    AUTO_CLOSE int fd = open("/dev/urandom", O_RDONLY | O_CLOEXEC);
    if (fd < 0 || read(fd, bytes, sizeof bytes) != sizeof bytes)
        return false;
    for (size_t i = 0; i < sizeof bytes; i++)
        snprintf(token + 2 * i, 3, "%02x", bytes[i]);
    return true;
}

static bool make_block(struct hub *hub, const struct options *options, const char *text,
                       struct error *error) {
    if (strlen(text) >= sizeof hub->shared->options)
        return error_set(error, "the options are longer than %zu bytes",
                         sizeof hub->shared->options - 1);
    size_t size =
        sizeof(struct shared) + SHARED_METHODS_SIZE + store_size(options_table_memory(options));
    hub->block_fd = (int)syscall(SYS_memfd_create, "straddle", 1 /* close on exec */);
    if (hub->block_fd < 0 || ftruncate(hub->block_fd, (off_t)size) != 0 ||
        (hub->shared = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, hub->block_fd, 0)) ==
            MAP_FAILED)
        return error_set(error, "cannot make the shared memory for samples: %s", strerror(errno));
    hub->shared->size = size;
    snprintf(hub->shared->options, sizeof hub->shared->options, "%s", text);
    record_table_init(shared_methods(hub->shared), SHARED_METHODS_SIZE, 1 << 15);
    store_init(shared_store(hub->shared), options_table_memory(options));
    return true;
}

bool hub_init(struct hub *hub, const struct options *options, const char *text,
              struct error *error) {
    pthread_mutex_init(&hub->lock, NULL);
    if (!make_block(hub, options, text, error))
        return false;
    // Any user can see the name of an abstract socket. The token is only in the environment.
    char name[SHARED_TOKEN_SIZE];
    struct sockaddr_un address;
    if (!make_token(name) || !make_token(hub->token))
        return error_set(error, "cannot read /dev/urandom: %s", strerror(errno));
    snprintf(hub->setting, sizeof hub->setting, "straddle-%s %s", name, hub->token);
    socklen_t size = shared_address(&address, hub->setting, strcspn(hub->setting, " "));
    hub->listener = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    return (hub->listener >= 0 && bind(hub->listener, (struct sockaddr *)&address, size) == 0 &&
            listen(hub->listener, 1024) == 0) ||
           error_set(error, "cannot make the socket for the program: %s", strerror(errno));
}

static void hold_file(struct image *image, int fd) {
    const Elf64_Ehdr *vdso = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    if (fd >= 0)
        elf_file_open(&image->file, path);
    else if (vdso && strncmp(image->path, "linux-vdso.so", 13) == 0)
        elf_file_borrow(&image->file, vdso, vdso->e_shoff + vdso->e_shnum * sizeof(Elf64_Shdr));
}

// The symbolizer checks the file against the stamp, so one that has been replaced gives no names.
static uint32_t add_image(struct hub *hub, const struct shared_message *message, int fd) {
    uint32_t id = idmap_get(&hub->image_ids, message->identity);
    if (id || hub->images.count + 1 >= REGISTRY_IMAGE_LIMIT ||
        message->build_id.size > ELF_BUILD_ID_MAX)
        return id;
    struct module layout = message->layout;
    layout.bias = 0;
    struct image *image = image_create(&(struct dl_phdr_info){.dlpi_name = message->text}, &layout,
                                       &message->build_id);
    if (!image || !VEC_PUSH(&hub->images, image)) {
        free(image);
        return 0;
    }
    hold_file(image, fd);
    idmap_put(&hub->image_ids, message->identity, (uint32_t)hub->images.count);
    return (uint32_t)hub->images.count;
}

static void add_counters(struct hub *hub, const char *text, const char *end) {
    for (const char *parts[4]; text < end;) {
        for (size_t i = 0; i < ARRAY_LEN(parts); i++) {
            parts[i] = MIN(text, end);
            text = parts[i] + strlen(parts[i]) + 1;
        }
        int64_t *counter = profile_counter(&hub->news, parts[0], parts[1], parts[2]);
        if (counter)
            *counter = add_saturating(*counter, strtoll(parts[3], NULL, 10));
    }
}

static uint32_t take_message(struct hub *hub, const struct shared_message *message,
                             size_t text_size, int fd) {
    SCOPED_LOCK(&hub->lock);
    if (message->kind == SHARED_IMAGE)
        return add_image(hub, message, fd);
    if (message->kind == SHARED_COUNTERS)
        add_counters(hub, message->text, message->text + text_size);
    if (message->kind == SHARED_NOTE && profile_add_note(&hub->news, message->text)) {
        hub->has_failure |= message->identity == LOG_ERROR;
        log_write(message->identity == LOG_ERROR ? LOG_ERROR : LOG_WARN, "%s", message->text);
    }
    return 1;
}

static void answer(struct hub *hub, int peer, struct shared_message *message) {
    const size_t head_size = offsetof(struct shared_message, text);
    setsockopt(peer, SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){2}, sizeof(struct timeval));
    AUTO_CLOSE int fd = -1;
    ssize_t size = shared_receive(peer, message, sizeof *message - 1, &fd);
    if (size <= (ssize_t)head_size || message->version != SHARED_VERSION ||
        memcmp(message->token, hub->token, sizeof hub->token) != 0)
        return;
    ((char *)message)[size] = '\0';
    uint32_t reply = take_message(hub, message, (size_t)size - head_size, fd);
    shared_send(peer, &reply, sizeof reply, message->kind == SHARED_HELLO ? hub->block_fd : -1);
}

static void run_hub(void *argument) {
    static struct shared_message message; // too large for the stack
    struct hub *hub = argument;
    for (;;) {
        AUTO_CLOSE int peer = accept4(hub->listener, NULL, NULL, SOCK_CLOEXEC);
        if (peer >= 0)
            answer(hub, peer, &message);
        else
            usleep(1000);
    }
}

bool hub_serve(struct hub *hub, struct error *error) {
    pthread_t thread;
    return own_thread_start(&thread, "straddle-hub", SIGURG, run_hub, hub, error);
}

static struct source_image get_image(void *self, uint32_t id) {
    static const struct image unknown = {.path = "", .name = "unknown"};
    struct hub *hub = self;
    SCOPED_LOCK(&hub->lock);
    const struct image *image = id - 1 < hub->images.count ? hub->images.items[id - 1] : &unknown;
    return (struct source_image){image, image->file, UINTPTR_MAX};
}

struct image_source hub_images(struct hub *hub) {
    return (struct image_source){hub, get_image};
}

void hub_take_news(struct hub *hub, struct profile *profile) {
    SCOPED_LOCK(&hub->lock);
    const struct profile *news = &hub->news;
    VEC_EACH (note, &news->notes)
        profile_add_note(profile, profile_text(news, *note));
    VEC_EACH (gained, &news->counters.list) {
        int64_t *counter =
            profile_counter(profile, profile_text(news, gained->group),
                            profile_text(news, gained->subject), profile_text(news, gained->name));
        if (counter)
            *counter += gained->value;
    }
}
