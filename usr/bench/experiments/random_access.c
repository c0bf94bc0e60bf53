/* random_access [MIB]: the HPC Challenge's RandomAccess on each page size. Tables grow fourfold
 * from 1 MiB up to MIB. Hardware slows down once a table exceeds what the TLB covers. */
#include "experiment.h"
#include "probe.h"
#include "updates.h"

#include <numa.h>

#define GROWTH 4

static void measure(void *memory, size_t bytes, const struct page_size *size)
{
    struct table table = table_start(memory, bytes);
    size_t batches = table.count * UPDATES_PER_WORD / UPDATES_PER_BATCH;
    size_t each = batches / (WARM_UP_SAMPLES + SAMPLES);
    struct samples samples = {0};
    for (bool more = true; more;) {
        uint64_t start = timer_start();
        table_update(&table, each);
        more = samples_add(&samples, per_operation(timer_stop(start), each));
    }
    table_verify(&table);
    report_samples(&samples, BATCH_UNIT, "updates_%s_on_%s", name_of_size(bytes).text, size->name);
}

int main(int argc, char *argv[])
{
    size_t largest = MIB * read_parameter(argc, argv, (struct parameter){"MIB", 1, 65536, 16});
    for (const struct page_size *size = page_sizes; size < page_sizes + PAGE_SIZE_COUNT; size++) {
        char *memory = numa_alloc_local(largest, size->bytes);
        if (has_pages_of(memory, largest, size->bytes)) {
            for (size_t bytes = MIB; bytes <= largest; bytes *= GROWTH)
                measure(memory, bytes, size);
        } else {
            leave_out(size);
        }
        numa_free(memory, largest);
    }
    return EXIT_SUCCESS;
}
