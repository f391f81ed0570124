#include "agent/recorder/thread_labels.h"

#include <errno.h>
#include <string.h>

#include "agent/samples/workers.h"
#include "native/base/own_thread.h"

struct labelled_thread {
    pid_t tid;
    struct buffer texts; // keys and values in turn, each with its terminator
    struct labelled_thread *next;
    struct labelled_thread **link; // what points to this one
};

// Threads set labels without knowing of any recording.
static struct {
    pthread_mutex_t lock;
    pthread_once_t once;
    bool has_key;
    pthread_key_t key;
    struct labelled_thread *threads;
    struct buffer of_process; // as a thread's texts
    struct buffer of_workers;
    struct collector *collector;
    uint32_t process_set; // in the collector's store
} labels = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_ONCE_INIT};

static const char *after(const char *text) {
    return text + strlen(text) + 1;
}

static uint32_t store_set(uint32_t set, const struct buffer *texts) {
    struct store *store = labels.collector->store;
    for (size_t at = 0; at < texts->size;) {
        const char *key = texts->data + at;
        const char *value = after(key);
        set = store_add_label(store, set, store_add_text(store, key, strlen(key)),
                              store_add_text(store, value, strlen(value)));
        at = (size_t)(after(value) - texts->data);
    }
    return set;
}

static void deliver(const struct labelled_thread *thread) {
    if (labels.collector)
        thread_table_set_labels(labels.collector->threads, thread->tid,
                                thread->texts.size ? store_set(labels.process_set, &thread->texts)
                                                   : 0);
}

static void deliver_shared(bool to_each_thread) {
    if (!labels.collector)
        return;
    labels.process_set = store_set(0, &labels.of_process);
    labels.collector->default_labels = store_set(labels.process_set, &labels.of_workers);
    for (const struct labelled_thread *thread = labels.threads; thread && to_each_thread;
         thread = thread->next)
        deliver(thread);
}

static void forget_thread(void *argument) {
    struct labelled_thread *thread = argument;
    SCOPED_LOCK(&labels.lock);
    *thread->link = thread->next;
    if (thread->next)
        thread->next->link = thread->link;
    buffer_deinit(&thread->texts);
    free(thread);
}

// Another thread may have held the lock, and no recording runs here.
static void after_fork_in_child(void) {
    pthread_mutex_init(&labels.lock, NULL);
    labels.threads = NULL;
    labels.collector = NULL;
    pthread_setspecific(labels.key, NULL);
}

static void make_key(void) {
    labels.has_key = pthread_key_create(&labels.key, forget_thread) == 0 &&
                     pthread_atfork(NULL, NULL, after_fork_in_child) == 0;
}

static struct labelled_thread *own_entry(void) {
    pthread_once(&labels.once, make_key);
    struct labelled_thread *thread = labels.has_key ? pthread_getspecific(labels.key) : NULL;
    if (thread || !labels.has_key || !(thread = calloc(1, sizeof *thread)))
        return thread;
    if (pthread_setspecific(labels.key, thread) != 0) {
        free(thread);
        return NULL;
    }
    SCOPED_LOCK(&labels.lock);
    *thread = (struct labelled_thread){(pid_t)syscall(SYS_gettid), .next = labels.threads,
                                       .link = &labels.threads};
    if (thread->next)
        thread->next->link = &thread->next;
    return labels.threads = thread;
}

// Leaves the old texts in `texts`.
static void replace(struct labelled_thread *thread, struct buffer *texts) {
    SCOPED_LOCK(&labels.lock);
    struct buffer old = thread->texts;
    thread->texts = *texts;
    *texts = old;
    deliver(thread);
}

static int check(const char *key, const char *value) {
    if (!key || !*key || *key == WORKERS_KEY_PREFIX)
        return EINVAL;
    return strlen(key) > THREAD_LABEL_TEXT_LIMIT ||
                   (value && strlen(value) > THREAD_LABEL_TEXT_LIMIT)
               ? E2BIG
               : 0;
}

int thread_labels_set(const char *key, const char *value) {
    if (check(key, value) != 0)
        return check(key, value);
    SCOPED_OWN_THREAD;
    struct labelled_thread *thread = own_entry();
    if (!thread)
        return ENOMEM;
    AUTO_BUFFER struct buffer texts = {0};
    size_t count = 0;
    for (size_t at = 0, size; at < thread->texts.size; at += size) {
        const char *old = thread->texts.data + at;
        size = (size_t)(after(after(old)) - old);
        if (strcmp(old, key) != 0) {
            buffer_add(&texts, old, size);
            count++;
        }
    }
    if (value && *value) {
        if (count == THREAD_LABEL_LIMIT)
            return E2BIG;
        buffer_add(&texts, key, strlen(key) + 1);
        buffer_add(&texts, value, strlen(value) + 1);
    }
    if (texts.failed)
        return ENOMEM;
    replace(thread, &texts);
    return 0;
}

void thread_labels_clear(void) {
    SCOPED_OWN_THREAD;
    struct labelled_thread *thread = own_entry();
    AUTO_BUFFER struct buffer none = {0};
    if (thread)
        replace(thread, &none);
}

int thread_labels_share(bool are_workers, const struct buffer *texts) {
    SCOPED_OWN_THREAD;
    AUTO_BUFFER struct buffer copy = {.failed = texts->failed};
    size_t count = 0;
    for (size_t at = 0, size; !copy.failed && at < texts->size; at += size) {
        const char *key = texts->data + at;
        size = (size_t)(after(after(key)) - key);
        int cause = ++count > THREAD_LABEL_LIMIT ? E2BIG : check(key, after(key));
        if (cause != 0)
            return cause;
        if (!*after(key))
            continue;
        if (are_workers)
            buffer_add_byte(&copy, WORKERS_KEY_PREFIX);
        buffer_add(&copy, key, size);
    }
    if (copy.failed)
        return ENOMEM;
    pthread_once(&labels.once, make_key);
    SCOPED_LOCK(&labels.lock);
    struct buffer *shared = are_workers ? &labels.of_workers : &labels.of_process;
    struct buffer old = *shared;
    *shared = copy;
    copy = old;
    deliver_shared(!are_workers);
    return 0;
}

void thread_labels_deliver(struct collector *collector) {
    pthread_once(&labels.once, make_key);
    SCOPED_LOCK(&labels.lock);
    labels.collector = collector;
    deliver_shared(true);
}
