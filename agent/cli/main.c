#include <fcntl.h>

#include "agent/cli/command.h"

// No file of ours may take the place of a closed stream. What stands in for one fails as it would,
// and a program that we run finds it closed again.
static void reserve_closed_streams(void) {
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0)
            open("/dev/null", (fd == STDIN_FILENO ? O_WRONLY : O_RDONLY) | O_CLOEXEC);
}

int main(int argc, char **argv) {
    reserve_closed_streams();
    return command_main(argc, argv);
}
