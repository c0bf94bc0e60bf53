/* Setting a file's time. */
#ifndef SYS_UTIME_H
#define SYS_UTIME_H

#include <sys/types.h>

struct utimbuf {
    time_t actime; /* ignored: a file has one time */
    time_t modtime;
};

/* NULL stands for now. The errors of stat(). */
int utime(const char *path, const struct utimbuf *times);

#endif
