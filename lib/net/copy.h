/* memcpy() for packets. newlib's moves short ones byte by byte, and long ones past the cache. */
#ifndef NET_COPY_H
#define NET_COPY_H

#include <stddef.h>

/* The first and the last `size` bytes, which may overlap. */
#define COPY_ENDS(size)                \
    (__builtin_memcpy(to, from, size), \
     __builtin_memcpy(to + bytes - (size), from + bytes - (size), size))

static inline void libnet_copy(void *destination, const void *source, size_t bytes)
{
    char *to = destination;
    const char *from = source;
    if (bytes > 64) {
        for (size_t done = 0; done < bytes - 64; done += 64)
            __builtin_memcpy(to + done, from + done, 64);
        __builtin_memcpy(to + bytes - 64, from + bytes - 64, 64);
    } else if (bytes >= 32) {
        COPY_ENDS(32);
    } else if (bytes >= 16) {
        COPY_ENDS(16);
    } else if (bytes >= 8) {
        COPY_ENDS(8);
    } else if (bytes >= 4) {
        COPY_ENDS(4);
    } else if (bytes >= 2) {
        COPY_ENDS(2);
    } else if (bytes == 1) {
        *to = *from;
    }
}

#endif
