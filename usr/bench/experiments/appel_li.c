/* appel_li [PAGES]: the primitives that Appel and Li found user-level VM algorithms to need.
 *
 * trap   a write faults, and the handler steps over it
 * prot1  protect a page, write it, and unprotect it in the handler
 * protN  protect PAGES at once, then write each and unprotect it in the handler; cost per page */
#include "experiment.h"
#include "probe.h"

#include <barrelfish/except.h>
#include <barrelfish/pmap.h>

/* The CPU driver flushes page by page up to this many, and the whole TLB beyond. */
#define SELECTIVE_PAGES_MAX 32
/* Shares no factor with a page count, so that it visits every page, out of order. */
#define PAGE_STRIDE 521

enum flush { FLUSH_FULL, FLUSH_SELECTIVE, FLUSH_DEFAULT };
static const char *const flush_names[] = {"full", "selective", "default"};

static struct {
    char *base;
    size_t pages;
    struct memobj *memobj;
    struct vregion *region;
    struct capref mapping;
} buffer;

static errval_t (*protect)(size_t first, size_t count, bool writable);
static enum flush flush;
static volatile size_t faults;

static errval_t protect_through_library(size_t first, size_t count, bool writable)
{
    return buffer.memobj->f.protect(buffer.memobj, buffer.region, first * BASE_PAGE_SIZE,
                                    count * BASE_PAGE_SIZE,
                                    writable ? VREGION_FLAGS_READ_WRITE : VREGION_FLAGS_READ);
}

static errval_t protect_directly(size_t first, size_t count, bool writable)
{
    size_t access = PTABLE_ACCESS_DEFAULT & ~(writable ? 0 : PTABLE_READ_WRITE);
    genvaddr_t hint = flush == FLUSH_FULL ? 0 : (genvaddr_t)buffer.base + first * BASE_PAGE_SIZE;
    return invoke_mapping_modify_flags(buffer.mapping, first, count, access, hint);
}

static void unprotect_page(enum exception_type type, int subtype, void *address,
                           arch_registers_state_t *registers)
{
    (void)registers;
    VERIFY(type == EXCEPT_PAGEFAULT && subtype == PAGEFLT_WRITE);
    MUST(protect(((char *)address - buffer.base) / BASE_PAGE_SIZE, 1, true));
    faults++;
}

/* Aligned, so that the buffer lies in one page table and has one Mapping capability. */
static void map_buffer(size_t pages)
{
    struct capref frame;
    struct pmap_mapping_info run;
    struct pmap *pmap = get_current_pmap();
    MUST(frame_alloc(&frame, pages * BASE_PAGE_SIZE, NULL));
    MUST(vspace_map_one_frame_attr_aligned((void **)&buffer.base, pages * BASE_PAGE_SIZE, frame,
                                           VREGION_FLAGS_READ_WRITE, LARGE_PAGE_SIZE,
                                           &buffer.memobj, &buffer.region));
    MUST(pmap->f.lookup(pmap, (genvaddr_t)buffer.base, &run));
    buffer.mapping = run.mapping;
    buffer.pages = pages;
}

static volatile uint64_t *counter_in(size_t page)
{
    return (volatile uint64_t *)(buffer.base + page * BASE_PAGE_SIZE);
}

/* The ticks per page. Each page is in the TLB as writable, so a missed flush loses a fault. */
static uint64_t protect_trap_unprotect(size_t first, size_t count, uint64_t stamp)
{
    assert(count > 0);
    for (size_t page = first; page < first + count; page++)
        *counter_in(page) = 0;
    size_t batch = flush == FLUSH_SELECTIVE ? SELECTIVE_PAGES_MAX : count;
    faults = 0;

    uint64_t start = timer_start();
    for (size_t done = 0; done < count; done += batch)
        MUST(protect(first + done, MIN(batch, count - done), false));
    for (size_t i = 0; i < count; i++)
        *counter_in(first + i * PAGE_STRIDE % count) = stamp;
    uint64_t ticks = timer_stop(start);

    VERIFY(faults == count);
    for (size_t page = first; page < first + count; page++)
        VERIFY(*counter_in(page) == stamp);
    return per_operation(ticks, count);
}

static void measure_protection(const char *route)
{
    for (flush = FLUSH_FULL; flush <= FLUSH_DEFAULT; flush++) {
        pmap_selective_flush = flush != FLUSH_FULL;
        struct samples one = {0};
        for (size_t i = 1; samples_add(&one, protect_trap_unprotect(i % buffer.pages, 1, i));)
            i++;
        report_samples(&one, "ticks", "prot1_%s_%s", route, flush_names[flush]);

        struct samples all = {0};
        for (size_t i = 1; i <= WARM_UP_SAMPLES + FEW_SAMPLES; i++)
            samples_add(&all, protect_trap_unprotect(0, buffer.pages, i));
        report_samples(&all, "ticks/page", "protN_%s_%s", route, flush_names[flush]);
    }
}

static void measure_trap(void)
{
    probes_start();
    MUST(protect_through_library(0, 1, false));
    struct samples samples = {0};
    for (bool more = true; more;) {
        uint64_t start = timer_start();
        VERIFY(write_faults(buffer.base));
        more = samples_add(&samples, timer_stop(start));
    }
    MUST(protect_through_library(0, 1, true));
    report("trap_only", &samples, "ticks");
}

int main(int argc, char *argv[])
{
    map_buffer(read_parameter(argc, argv, (struct parameter){"PAGES", 1, PTABLE_SIZE, 256}));
    measure_trap();

    MUST(thread_set_exception_handler(unprotect_page, NULL, NULL, NULL, NULL, NULL));
    protect = protect_through_library;
    measure_protection("library");
    protect = protect_directly;
    measure_protection("direct");
    return EXIT_SUCCESS;
}
