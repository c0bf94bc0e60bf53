/* map_scaling [MIB]: the cost of mapping, protecting and unmapping a whole buffer, by its size
 * and its page size. Buffers grow eightfold from one page up to MIB.
 *
 * The memory is one frame, allocated beforehand. A larger buffer shows it several times. */
#include "experiment.h"
#include "probe.h"

#include <driftfish/ram.h>

#define GROWTH 8

struct backing {
    struct capref frame;
    size_t bytes;
    genpaddr_t base;
};

struct buffer {
    char *base;
    size_t bytes;
    struct memobj *memobj;
    struct vregion *region;
};

static errval_t map(struct buffer *buffer, const struct backing *backing,
                    const struct page_size *size)
{
    errval_t err = vspace_map_anon_aligned((void **)&buffer->base, &buffer->memobj, &buffer->region,
                                           buffer->bytes, NULL, size->flags, size->bytes);
    struct memobj *memobj = buffer->memobj;
    size_t piece = MIN(buffer->bytes, backing->bytes);
    for (size_t offset = 0; offset < buffer->bytes && err_is_ok(err); offset += piece) {
        err = memobj->f.fill(memobj, offset, backing->frame, piece);
        if (err_is_ok(err))
            err = memobj->f.pagefault(memobj, buffer->region, offset, 0);
    }
    return err;
}

static void measure(size_t bytes, const struct backing *backing, const struct page_size *size)
{
    struct samples maps = {0}, protects = {0}, unmaps = {0};
    for (int i = 0; i < WARM_UP_SAMPLES + FEW_SAMPLES; i++) {
        struct buffer buffer = {.bytes = bytes};
        samples_add(&maps, TICKS(map(&buffer, backing, size)));
        char *last = buffer.base + bytes - 1;
        struct translation found = translate(last);
        VERIFY(found.page_bytes == size->bytes);
        VERIFY(found.physical == backing->base + (bytes - 1) % backing->bytes);
        VERIFY(!write_faults(buffer.base) && !write_faults(last));

        samples_add(&protects, TICKS(buffer.memobj->f.protect(buffer.memobj, buffer.region, 0,
                                                              bytes, VREGION_FLAGS_READ)));
        VERIFY(write_faults(buffer.base) && write_faults(last) && !read_faults(last));

        samples_add(&unmaps, TICKS(vspace_unmap(buffer.base)));
        VERIFY(read_faults(buffer.base) && read_faults(last));
    }
    struct size_name name = name_of_size(bytes);
    report_samples(&maps, "ticks", "map_%s_on_%s", name.text, size->name);
    report_samples(&protects, "ticks", "protect_%s_on_%s", name.text, size->name);
    report_samples(&unmaps, "ticks", "unmap_%s_on_%s", name.text, size->name);
}

/* As large a frame as is useful and free, aligned to its size. */
static struct backing allocate_backing(size_t largest)
{
    struct backing backing = {.bytes = HUGE_PAGE_SIZE};
    while (backing.bytes > largest ||
           err_is_fail(frame_alloc_exact(&backing.frame, backing.bytes, backing.bytes))) {
        backing.bytes /= GROWTH;
        VERIFY(backing.bytes >= LARGE_PAGE_SIZE);
    }
    struct frame_identity identity;
    MUST(frame_identify(backing.frame, &identity));
    backing.base = identity.base;
    return backing;
}

int main(int argc, char *argv[])
{
    size_t largest = MIB * read_parameter(argc, argv, (struct parameter){"MIB", 2, 65536, 8192});
    struct backing backing = allocate_backing(largest);
    probes_start();
    for (const struct page_size *size = page_sizes; size < page_sizes + PAGE_SIZE_COUNT; size++) {
        if (size->bytes > largest)
            break;
        if (size->bytes > backing.bytes || !processor_has(size)) {
            leave_out(size);
            break;
        }
        for (size_t bytes = size->bytes; bytes <= largest; bytes *= GROWTH)
            measure(bytes, &backing, size);
    }
    return EXIT_SUCCESS;
}
