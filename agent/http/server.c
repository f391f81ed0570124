#include "agent/http/server.h"

#include <errno.h>
#include <poll.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "agent/http/listener.h"
#include "agent/http/routes.h"
#include "native/base/clock.h"
#include "native/base/log.h"
#include "native/base/own_thread.h"

#define LONGEST_READ_NS (10 * NS_PER_S)
#define LONGEST_WRITE_NS (30 * NS_PER_S)
#define LINGER_NS (500 * NS_PER_MS)

enum {
    READING_LIMIT = 32, // past it the oldest goes, so stalled clients keep nobody out
    WORKER_LIMIT = 16,
    POLL_MS = 200
};

// The host may close all descriptors, and get ours for something of its own.
struct socket {
    int fd;
    ino_t identity;
};

struct connection {
    struct socket socket;
    int64_t deadline_ns;
    bool was_told_to_go_on;
    bool is_refused; // what it still sends is dropped, or the reply could be lost to a reset
    struct buffer input;
    struct http_exchange exchange;
};

struct server {
    struct socket listener;
    struct http_access access;
    struct buffer settings;
    pthread_t thread;
    atomic_bool should_stop;
    struct connection *reading[READING_LIMIT]; // oldest first
    size_t count;
};

// Fork handlers take no argument of ours, and workers may outlive their server.
static struct server *_Atomic current;
static atomic_int worker_count;

static struct socket socket_of(int fd) {
    struct stat status = {0};
    fstat(fd, &status);
    return (struct socket){fd, status.st_ino};
}

static bool is_intact(struct socket socket) {
    struct stat status;
    return fstat(socket.fd, &status) == 0 && S_ISSOCK(status.st_mode) &&
           status.st_ino == socket.identity;
}

static void close_socket(struct socket socket) {
    if (!is_intact(socket))
        return;
    shutdown(socket.fd, SHUT_RDWR); // a forked child may have it too
    close(socket.fd);
}

static void destroy_connection(struct connection *connection) {
    close_socket(connection->socket);
    buffer_deinit(&connection->input);
    buffer_deinit(&connection->exchange.reply);
    free(connection);
}

static bool send_all(struct socket socket, const char *data, size_t size, int64_t deadline_ns) {
    while (size > 0 && is_intact(socket)) {
        ssize_t sent = send(socket.fd, data, size, MSG_NOSIGNAL);
        if (sent < 0 &&
            ((errno != EAGAIN && errno != EINTR) || clock_ns(CLOCK_MONOTONIC) >= deadline_ns))
            return false;
        if (sent < 0)
            poll(&(struct pollfd){socket.fd, POLLOUT}, 1, POLL_MS);
        data += MAX(sent, 0);
        size -= (size_t)MAX(sent, 0);
    }
    return size == 0;
}

static void send_reply(struct connection *connection, int64_t deadline_ns) {
    struct http_exchange *exchange = &connection->exchange;
    if (exchange->reply.failed)
        http_refuse(exchange, 500, "out of memory");
    AUTO_BUFFER struct buffer head = {0};
    // Go's pprof shows the text of an error that has the header X-Go-Pprof.
    buffer_printf(
        &head,
        "HTTP/1.1 %d %s\r\nContent-Type: %s\r\nContent-Length: %zu\r\nConnection: close\r\n"
        "Cache-Control: no-store\r\nX-Content-Type-Options: nosniff\r\nReferrer-Policy: "
        "no-referrer\r\n%s\r\n",
        exchange->status, exchange->status == HTTP_OK ? "OK" : "Refused", exchange->type,
        exchange->reply.size, exchange->status == HTTP_OK ? "" : "X-Go-Pprof: 1\r\n");
    if (send_all(connection->socket, head.data, head.size, deadline_ns) &&
        exchange->request.method != HTTP_HEAD)
        send_all(connection->socket, exchange->reply.data, exchange->reply.size, deadline_ns);
}

static void run_worker(void *argument) {
    struct connection *connection = argument;
    http_route(&connection->exchange);
    send_reply(connection, clock_ns(CLOCK_MONOTONIC) + LONGEST_WRITE_NS);
    destroy_connection(connection);
    worker_count--;
}

static void refuse(struct connection *connection, int status, const char *message) {
    http_refuse(&connection->exchange, status, message);
    send_reply(connection, 0);
    shutdown(connection->socket.fd, SHUT_WR);
    connection->is_refused = true;
    connection->deadline_ns = clock_ns(CLOCK_MONOTONIC) + LINGER_NS;
}

static bool hand_to_worker(struct connection *connection) {
    pthread_t worker;
    struct error error;
    connection->exchange.body =
        buffer_text(&connection->input) + connection->exchange.request.head_size;
    connection->exchange.fd = connection->socket.fd;
    if (++worker_count <= WORKER_LIMIT &&
        own_thread_start(&worker, "straddle-http", 0, run_worker, connection, &error))
        return pthread_detach(worker), true;
    worker_count--;
    refuse(connection, 503, "too many requests at once");
    return false;
}

static const char *explain(int status) {
    return status == 405   ? "the methods are GET, HEAD and POST"
           : status == 411 ? "a body needs a Content-Length"
           : status == 400 ? "the request is malformed"
                           : "the request is too large";
}

// Returns false once the connection is no longer the reader's.
static bool read_some(const struct server *server, struct connection *connection) {
    char piece[16384];
    ssize_t size =
        is_intact(connection->socket) ? recv(connection->socket.fd, piece, sizeof piece, 0) : 0;
    if (size < 0 && (errno == EAGAIN || errno == EINTR))
        return true;
    if (size > 0 && !connection->is_refused)
        buffer_add(&connection->input, piece, (size_t)size);
    if (size <= 0 || connection->input.failed) {
        destroy_connection(connection);
        return false;
    }
    if (connection->is_refused)
        return true;
    struct http_request *request = &connection->exchange.request;
    int status = http_request_parse(request, connection->input.data, connection->input.size);
    const char *denial = request->head_size ? http_check_access(&server->access, request) : NULL;
    if (denial)
        refuse(connection, 403, denial);
    else if (status == HTTP_OK)
        return !hand_to_worker(connection);
    else if (status != HTTP_INCOMPLETE)
        refuse(connection, status, explain(status));
    else if (request->head_size && request->expects_continue && !connection->was_told_to_go_on)
        connection->was_told_to_go_on =
            send_all(connection->socket, "HTTP/1.1 100 Continue\r\n\r\n", 25, 0);
    return true;
}

static void accept_one(struct server *server) {
    int fd = accept4(server->listener.fd, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    struct connection *connection = fd < 0 ? NULL : calloc(1, sizeof *connection);
    if (!connection) {
        if (fd >= 0)
            close(fd);
        usleep(10000); // for want of descriptors, it would be ready again at once
        return;
    }
    connection->socket = socket_of(fd);
    connection->deadline_ns = clock_ns(CLOCK_MONOTONIC) + LONGEST_READ_NS;
    if (server->count == READING_LIMIT) {
        destroy_connection(server->reading[0]);
        for (size_t i = 1; i < READING_LIMIT; i++)
            server->reading[i - 1] = server->reading[i];
        server->count--;
    }
    server->reading[server->count++] = connection;
}

static void run_reader(void *argument) {
    struct server *server = argument;
    while (!server->should_stop && is_intact(server->listener)) {
        struct pollfd waits[READING_LIMIT + 1] = {{server->listener.fd, POLLIN}};
        for (size_t i = 0; i < server->count; i++)
            waits[i + 1] = (struct pollfd){server->reading[i]->socket.fd, POLLIN};
        poll(waits, server->count + 1, POLL_MS);
        size_t kept = 0;
        for (size_t i = 0; i < server->count; i++) {
            struct connection *connection = server->reading[i];
            if (clock_ns(CLOCK_MONOTONIC) > connection->deadline_ns)
                destroy_connection(connection);
            else if (!waits[i + 1].revents || read_some(server, connection))
                server->reading[kept++] = connection;
        }
        server->count = kept;
        if (waits[0].revents && is_intact(server->listener))
            accept_one(server);
    }
    if (!server->should_stop)
        log_write(LOG_ERROR,
                  "the HTTP endpoint ends, because the application has closed its socket");
    while (server->count > 0)
        destroy_connection(server->reading[--server->count]);
}

static void destroy_server(struct server *server) {
    close_socket(server->listener);
    buffer_deinit(&server->settings);
    free(server);
}

static void stop_current(void) {
    struct server *server = atomic_exchange(&current, NULL);
    if (!server)
        return;
    server->should_stop = true;
    pthread_join(server->thread, NULL);
    destroy_server(server);
}

// A child that lives on must not keep the port.
static void after_fork_in_child(void) {
    const struct server *server = atomic_exchange(&current, NULL);
    if (server && is_intact(server->listener))
        close(server->listener.fd);
}

static void watch_forks(void) {
    pthread_atfork(NULL, NULL, after_fork_in_child);
}

bool http_serve(const char *address, const char *token, struct error *error) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_forks);
    if (strcmp(address, "off") == 0) {
        stop_current();
        return true;
    }
    struct server *server = calloc(1, sizeof *server);
    if (!server)
        return error_set(error, "out of memory for the HTTP endpoint");
    buffer_printf(&server->settings, "%s %s", address, token ? token : "");
    bool is_same = current && is_intact(current->listener) &&
                   strcmp(buffer_text(&current->settings), buffer_text(&server->settings)) == 0;
    server->listener =
        socket_of(is_same ? -1 : http_listen(address, token, &server->access, error));
    if (server->listener.fd < 0 ||
        !own_thread_start(&server->thread, "straddle-http", 0, run_reader, server, error)) {
        destroy_server(server);
        return is_same;
    }
    stop_current();
    current = server;
    return true;
}
