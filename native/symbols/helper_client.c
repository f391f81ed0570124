#include "native/symbols/helper_client.h"

#include <stdio.h>
#include <string.h>
#include <sys/socket.h>

#include "native/base/clock.h"
#include "native/symbols/file_handover.h"
#include "native/symbols/helper_launch.h"
#include "native/symbols/helper_link.h"

enum {
    BATCHES_IN_FLIGHT = 32,
    OPEN_IMAGE_LIMIT = 128, // each costs the helper a descriptor or two
    DEATH_LIMIT = 8
};

typedef VEC(struct helper_question) question_list; // by number

struct open_image {
    uint32_t id;
    uint64_t copied_bytes;
    bool is_forgotten;
};

struct image_state {
    bool is_given_up;
    bool has_noted_problem;
};

struct helper_client {
    struct helper_client_owner owner;
    uint64_t memory_limit;
    const struct debug_folders *folders;

    question_list unsent;
    question_list batches[BATCHES_IN_FLIGHT]; // oldest first, each about one image
    size_t batch_count;
    VEC(struct image_state) images; // by id

    struct helper_process process;
    VEC(struct open_image) open; // in that process, oldest first
    unsigned deaths;
    bool is_given_up;
    struct helper_request request;
    struct buffer reply;
};

static void note_image(struct helper_client *client, uint32_t id, const char *outcome,
                       const char *reason, const char *detail) {
    AUTO_BUFFER struct buffer text = {0};
    buffer_printf(&text, "the debug info of %s is %s, because %s%s",
                  client->owner.subject(client->owner.self, id).image->name, outcome, reason,
                  detail);
    client->owner.note(client->owner.self, buffer_text(&text));
}

static void give_up_image(struct helper_client *client, uint32_t id, const char *reason,
                          const char *detail) {
    if (!client->images.items[id].is_given_up)
        note_image(client, id, "not used", reason, detail);
    client->images.items[id].is_given_up = true;
}

static void give_up(struct helper_client *client, const char *reason) {
    AUTO_BUFFER struct buffer text = {0};
    buffer_printf(&text,
                  "native frames lack inlined functions and lines, because the helper "
                  "process %s",
                  reason);
    client->owner.note(client->owner.self, buffer_text(&text));
    client->is_given_up = true;
}

static bool is_hopeless(const struct helper_client *client, uint32_t id) {
    return client->is_given_up || client->images.items[id].is_given_up;
}

static void settle_hopeless(struct helper_client *client) {
    size_t kept = 0;
    VEC_EACH (question, &client->unsent) {
        if (is_hopeless(client, question->image))
            client->owner.answer(client->owner.self, question, NULL, 0);
        else
            client->unsent.items[kept++] = *question;
    }
    client->unsent.count = kept;
}

static int compare_numbers(const void *left, const void *right) {
    uint64_t a = ((const struct helper_question *)left)->number;
    uint64_t b = ((const struct helper_question *)right)->number;
    return (a > b) - (a < b);
}

// `reason` is how the helper died, or NULL if it is not to blame.
static void recover(struct helper_client *client, const char *reason) {
    // It works in order, so the oldest batch is what it died of.
    if (reason && client->batch_count > 0)
        give_up_image(client, client->batches[0].items[0].image, "the helper process ", reason);
    if (++client->deaths == DEATH_LIMIT)
        give_up(client, reason ? "keeps dying" : "keeps losing its connection");
    for (size_t i = 0; i < client->batch_count; i++) {
        VEC_EACH (question, &client->batches[i])
            if (!VEC_PUSH(&client->unsent, *question))
                client->owner.answer(client->owner.self, question, NULL, 0);
        VEC_DEINIT(&client->batches[i]);
    }
    if (client->unsent.count > 0)
        qsort(client->unsent.items, client->unsent.count, sizeof(struct helper_question),
              compare_numbers);
    client->batch_count = client->open.count = 0;
    buffer_deinit(&client->reply);
    helper_process_stop(&client->process);
    settle_hopeless(client);
}

static void deliver(struct helper_client *client) {
    question_list batch = client->batches[0];
    memmove(client->batches, client->batches + 1, --client->batch_count * sizeof batch);
    uint32_t id = batch.items[0].image;
    CLEANUP(helper_reply_deinit) struct helper_reply reply;
    helper_reply_init(&reply, client->reply.data, client->reply.size);
    bool has_frames = false;
    VEC_EACH (question, &batch) {
        helper_reply_next(&reply);
        has_frames |= reply.frames.count > 0;
        client->owner.answer(client->owner.self, question, reply.frames.items, reply.frames.count);
    }
    struct image_state *state = &client->images.items[id];
    if (reply.cursor.failed) {
        give_up_image(client, id, "the helper's reply could not be read", "");
    } else if (*reply.problem && !state->has_noted_problem) {
        note_image(client, id, has_frames ? "incomplete" : "not used", reply.problem, "");
        state->has_noted_problem = true;
    }
    VEC_DEINIT(&batch);
    buffer_deinit(&client->reply);
}

static void receive(struct helper_client *client) {
    if (!client->process.socket_inode)
        return;
    int socket = helper_process_socket(&client->process);
    // A host that gives up root must not stay tied to processes that have it.
    if (socket < 0 || client->process.user != getuid()) {
        recover(client, NULL);
        return;
    }
    enum helper_link_status status;
    while ((status = helper_link_receive(socket, &client->reply)) == HELPER_LINK_DONE &&
           client->batch_count > 0)
        deliver(client);
    if (status != HELPER_LINK_AGAIN)
        recover(client, status == HELPER_LINK_BROKEN && client->reply.size
                            ? buffer_text(&client->reply)
                            : "died");
}

static bool send_request(struct helper_client *client, enum helper_request_type type, uint32_t id,
                         size_t size, int fd) {
    client->request.type = type;
    client->request.image = id;
    size += offsetof(struct helper_request, offsets);
    enum helper_link_status status =
        helper_link_send(client->process.socket, &client->request, size, fd);
    // So that the helper's end is noticed, even if the fault is ours.
    if (status == HELPER_LINK_BROKEN)
        shutdown(client->process.socket, SHUT_WR);
    return status == HELPER_LINK_DONE;
}

static void close_forgotten(struct helper_client *client) {
    size_t kept = 0;
    VEC_EACH (image, &client->open)
        if (!image->is_forgotten || !send_request(client, HELPER_CLOSE, image->id, 0, -1))
            client->open.items[kept++] = *image;
    client->open.count = kept;
}

static bool open_image(struct helper_client *client, uint32_t id) {
    uint64_t room = client->memory_limit / 2;
    VEC_EACH (image, &client->open) {
        if (image->id == id)
            return !image->is_forgotten; // then it is opened anew once it is closed
        room -= MIN(room, image->copied_bytes);
    }
    if (client->open.count >= OPEN_IMAGE_LIMIT) {
        client->open.items[0].is_forgotten = true;
        close_forgotten(client);
    }
    struct helper_subject subject = client->owner.subject(client->owner.self, id);
    struct open_image image = {.id = id, .is_forgotten = !subject.flags};
    struct error error = {"memory ran out"};
    AUTO_CLOSE int fd =
        subject.file ? file_handover_open(subject.file, room, &image.copied_bytes, &error) : -1;
    if ((subject.file && fd < 0) || !VEC_RESERVE(&client->open, client->open.count + 1)) {
        give_up_image(client, id, error.message, "");
        return false;
    }
    struct helper_request *request = &client->request;
    request->open.flags = subject.flags;
    request->open.build_id = subject.image->build_id;
    snprintf(request->open.path, sizeof request->open.path, "%s",
             subject.file && subject.file->path ? subject.file->path : subject.image->path);
    return send_request(client, HELPER_OPEN, id, sizeof request->open, fd) &&
           VEC_PUSH(&client->open, image);
}

// Sends the oldest question, and others about its image.
static bool send_batch(struct helper_client *client, uint32_t id) {
    size_t count = 0;
    VEC_EACH (question, &client->unsent)
        if (question->image == id && count < HELPER_BATCH_LIMIT)
            client->request.offsets[count++] = question->offset;
    question_list batch = {0};
    if (!VEC_RESERVE(&batch, count))
        give_up_image(client, id, "memory ran out", "");
    if (!batch.items || !send_request(client, HELPER_FIND, id, count * sizeof(uint64_t), -1)) {
        VEC_DEINIT(&batch);
        return false;
    }
    size_t kept = 0;
    VEC_EACH (question, &client->unsent) {
        if (question->image == id && batch.count < count)
            batch.items[batch.count++] = *question;
        else
            client->unsent.items[kept++] = *question;
    }
    client->unsent.count = kept;
    client->batches[client->batch_count++] = batch;
    return true;
}

static void send_unsent(struct helper_client *client) {
    struct error error;
    if (client->unsent.count > 0 && !client->process.socket_inode &&
        !helper_launch(&client->process, client->memory_limit, client->folders, &error)) {
        give_up(client, error.message);
        settle_hopeless(client);
    }
    close_forgotten(client);
    while (client->unsent.count > 0 && client->batch_count < BATCHES_IN_FLIGHT &&
           helper_link_has_room(client->process.socket)) {
        uint32_t id = client->unsent.items[0].image;
        if (!is_hopeless(client, id) && open_image(client, id) && send_batch(client, id))
            continue;
        if (!is_hopeless(client, id))
            return;
        settle_hopeless(client);
    }
}

void helper_client_exchange(struct helper_client *client, int64_t wait_ns) {
    int64_t start_ns = clock_ns(CLOCK_MONOTONIC);
    for (;;) {
        receive(client);
        send_unsent(client);
        int64_t left_ns = wait_ns - (clock_ns(CLOCK_MONOTONIC) - start_ns);
        if (left_ns <= 0 || (client->unsent.count == 0 && client->batch_count == 0))
            return;
        helper_link_wait(client->process.socket, MIN(left_ns, 100 * NS_PER_MS));
    }
}

bool helper_client_ask(struct helper_client *client, struct helper_question question) {
    return VEC_RESERVE(&client->images, question.image + 1) &&
           !is_hopeless(client, question.image) && VEC_PUSH(&client->unsent, question);
}

uint64_t helper_client_first_open(const struct helper_client *client) {
    uint64_t first = client->unsent.count ? client->unsent.items[0].number : UINT64_MAX;
    for (size_t i = 0; i < client->batch_count; i++)
        first = MIN(first, client->batches[i].items[0].number);
    return first;
}

void helper_client_forget(struct helper_client *client, uint32_t image) {
    VEC_EACH (open, &client->open)
        open->is_forgotten |= open->id == image;
}

struct helper_client *helper_client_create(const struct helper_client_owner *owner,
                                           uint64_t memory_limit,
                                           const struct debug_folders *folders) {
    struct helper_client *client = calloc(1, sizeof *client);
    if (client) {
        client->owner = *owner;
        client->memory_limit = memory_limit;
        client->folders = folders;
    }
    return client;
}

void helper_client_destroy(struct helper_client *client) {
    if (!client)
        return;
    helper_process_stop(&client->process);
    for (size_t i = 0; i < client->batch_count; i++)
        VEC_DEINIT(&client->batches[i]);
    VEC_DEINIT(&client->unsent);
    VEC_DEINIT(&client->images);
    VEC_DEINIT(&client->open);
    buffer_deinit(&client->reply);
    free(client);
}
