/* Descriptors. There are three: an empty input, and two that write to the console. */
#include "system_call.h"

#include <barrelfish/syscalls.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

static bool is_standard(int descriptor)
{
    return descriptor >= STDIN_FILENO && descriptor <= STDERR_FILENO;
}

SYSTEM_CALL int write(int descriptor, const void *buffer, size_t bytes)
{
    if (descriptor != STDOUT_FILENO && descriptor != STDERR_FILENO)
        return fail_with(EBADF);
    return (int)terminal_write(buffer, MIN(bytes, INT_MAX));
}

SYSTEM_CALL int read(int descriptor, void *buffer, size_t bytes)
{
    (void)buffer, (void)bytes;
    return descriptor == STDIN_FILENO ? 0 : fail_with(EBADF);
}

SYSTEM_CALL int close(int descriptor)
{
    return is_standard(descriptor) ? 0 : fail_with(EBADF);
}

SYSTEM_CALL off_t lseek(int descriptor, off_t offset, int whence)
{
    (void)offset, (void)whence;
    return fail_with(is_standard(descriptor) ? ESPIPE : EBADF);
}

SYSTEM_CALL int fstat(int descriptor, struct stat *status)
{
    if (!is_standard(descriptor))
        return fail_with(EBADF);
    *status = (struct stat){.st_mode = S_IFCHR | S_IRUSR | S_IWUSR, .st_nlink = 1};
    return 0;
}

SYSTEM_CALL int isatty(int descriptor)
{
    if (!is_standard(descriptor))
        errno = EBADF;
    return is_standard(descriptor);
}

SYSTEM_CALL int fcntl(int descriptor, int command, ...)
{
    if (!is_standard(descriptor))
        return fail_with(EBADF);
    if (command != F_GETFL)
        return fail_with(EINVAL);
    return descriptor == STDIN_FILENO ? O_RDONLY : O_WRONLY;
}

/* There is no file system: nothing is found, and nothing can be made. */

SYSTEM_CALL int open(const char *path, int flags, ...)
{
    (void)path;
    return fail_with(flags & O_CREAT ? EROFS : ENOENT);
}

SYSTEM_CALL int stat(const char *restrict path, struct stat *restrict status)
{
    (void)path, (void)status;
    return fail_with(ENOENT);
}

SYSTEM_CALL int mkdir(const char *path, mode_t mode)
{
    (void)path, (void)mode;
    return fail_with(EROFS);
}

SYSTEM_CALL int link(const char *existing, const char *path)
{
    (void)existing, (void)path;
    return fail_with(ENOENT);
}

SYSTEM_CALL int unlink(const char *path)
{
    (void)path;
    return fail_with(ENOENT);
}

SYSTEM_CALL int _rename(const char *existing, const char *path)
{
    (void)existing, (void)path;
    return fail_with(ENOENT);
}
