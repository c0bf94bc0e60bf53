/* Checks of memory, by samples: a server has too much of it to read it all. */
#include "checks.h"

#include <barrelfish/except.h>
#include <numa.h>
#include <setjmp.h>

#define NODE_SAMPLE_BYTES (4UL << 20)
#define SAMPLES 32
#define SAMPLE_BYTES (64UL << 10)
#define ADDRESS_LIMIT (1UL << 46)
#define KERNEL_MEMORY 0xffff800000000000UL
#define RETURN_INSTRUCTION 0xc3
#define FILE_LINES 10000

static uint64_t pattern(uint64_t seed, size_t index)
{
    return (seed + index) * 0x9e3779b97f4a7c15;
}

static void fill(volatile uint64_t *words, size_t bytes, uint64_t seed)
{
    for (size_t i = 0; i < bytes / sizeof *words; i++) {
        EXPECT(words[i] == 0, "new memory is not zero, in sample %#" PRIx64, seed);
        words[i] = pattern(seed, i);
    }
}

static void verify(const volatile uint64_t *words, size_t bytes, uint64_t seed)
{
    for (size_t i = 0; i < bytes / sizeof *words; i++)
        EXPECT(words[i] == pattern(seed, i), "memory has changed, in sample %#" PRIx64, seed);
}

/* A node may have no memory. */
void check_nodes(void)
{
    unsigned tried = 0;
    for (unsigned node = 0; node <= numa_max_node(); node++) {
        void *memory = numa_alloc_onnode(NODE_SAMPLE_BYTES, (nodeid_t)node, LARGE_PAGE_SIZE);
        if (memory == NULL)
            continue;
        fill(memory, NODE_SAMPLE_BYTES, node);
        verify(memory, NODE_SAMPLE_BYTES, node);
        numa_free(memory, NODE_SAMPLE_BYTES);
        tried++;
    }
    EXPECT(tried > 0, "no node has %lu MiB to spare", NODE_SAMPLE_BYTES >> 20);
}

/* All samples are written before any is read, so two addresses of one cell would show. */
void check_addresses(void)
{
    struct {
        void *memory;
        genpaddr_t base;
    } samples[SAMPLES];
    genpaddr_t available, total;
    MUST(ram_available(&available, &total));
    unsigned count = 0;
    for (; count < SAMPLES; count++) {
        struct capref frame;
        struct frame_identity identity;
        ram_set_affinity(total / SAMPLES * count, ADDRESS_LIMIT);
        errval_t err = frame_alloc(&frame, SAMPLE_BYTES, NULL);
        ram_set_affinity(0, 0);
        if (err_is_fail(err) && count >= SAMPLES / 2) /* what is higher is in use */
            break;
        MUST(err);
        MUST(frame_identify(frame, &identity));
        MUST(vspace_map_one_frame(&samples[count].memory, SAMPLE_BYTES, frame, NULL, NULL));
        samples[count].base = identity.base;
        fill(samples[count].memory, SAMPLE_BYTES, identity.base);
    }
    for (unsigned i = 0; i < count; i++)
        verify(samples[i].memory, SAMPLE_BYTES, samples[i].base);
}

static jmp_buf escape;

static void on_fault(enum exception_type type, int subtype, void *address,
                     arch_registers_state_t *registers)
{
    (void)subtype, (void)address, (void)registers;
    EXPECT(type == EXCEPT_PAGEFAULT, "exception %d is not a page fault", type);
    longjmp(escape, 1);
}

#define EXPECT_FAULT(statement, text) \
    do {                              \
        if (setjmp(escape) == 0) {    \
            statement;                \
            EXPECT(false, text);      \
        }                             \
    } while (0)

void check_protection(void)
{
    static uint8_t data[] = {RETURN_INSTRUCTION};
    static void *page;
    MUST(thread_set_exception_handler(on_fault, NULL, NULL, NULL, NULL, NULL));
    EXPECT_FAULT((void)*(volatile char *)KERNEL_MEMORY, "the CPU driver's memory can be read");
    EXPECT_FAULT(*(volatile char *)check_files = 0, "code can be written");
    EXPECT_FAULT(((void (*)(void))data)(), "data can be executed");

    struct capref frame;
    MUST(frame_alloc(&frame, BASE_PAGE_SIZE, NULL));
    MUST(vspace_map_one_frame(&page, BASE_PAGE_SIZE, frame, NULL, NULL));
    *(volatile char *)page = 1;
    MUST(vspace_unmap(page));
    EXPECT_FAULT(*(volatile char *)page = 2, "a page can be written after it was unmapped");
}

void check_files(void)
{
    static const char path[] = "/tmp/selftest.data";
    FILE *file = fopen(path, "w+");
    EXPECT(file, "cannot create %s", path);
    for (size_t i = 0; i < FILE_LINES; i++)
        (void)fprintf(file, "%" PRIx64 "\n", pattern(0, i));
    EXPECT(fseek(file, 0, SEEK_SET) == 0, "cannot write %s", path);
    for (size_t i = 0; i < FILE_LINES; i++) {
        char line[20];
        EXPECT(fgets(line, sizeof line, file) && strtoull(line, NULL, 16) == pattern(0, i),
               "line %zu of %s has changed", i + 1, path);
    }
    EXPECT(fclose(file) == 0 && remove(path) == 0, "cannot remove %s", path);
}
