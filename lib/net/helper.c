/* The library's own threads. */
#include "socket.h"

#define STACK_BYTES (64UL * 1024)

bool libnet_start_helper(thread_func_t function)
{
    size_t bytes = libos_thread_memory_bytes(STACK_BYTES);
    void *memory = aligned_alloc(BASE_PAGE_SIZE, bytes);
    if (memory)
        libos_start_helper(function, memory, bytes);
    return memory != NULL;
}
