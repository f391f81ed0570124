// What the tarball's programs, and the static libraries in them, call but glibc 2.17 lacks. On
// x86-64 the kernel's `struct stat` is the C library's.
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): glibc's names are reserved
#define HIDDEN __attribute__((visibility("hidden")))

HIDDEN int fstatat(int folder, const char *path, struct stat *status, int flags) {
    return (int)syscall(SYS_newfstatat, folder, path, status, flags);
}

HIDDEN int stat(const char *path, struct stat *status) {
    return fstatat(AT_FDCWD, path, status, 0);
}

HIDDEN int lstat(const char *path, struct stat *status) {
    return fstatat(AT_FDCWD, path, status, AT_SYMLINK_NOFOLLOW);
}

HIDDEN int fstat(int fd, struct stat *status) {
    return (int)syscall(SYS_fstat, fd, status);
}

HIDDEN int memfd_create(const char *name, unsigned flags) {
    return (int)syscall(SYS_memfd_create, name, flags);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
