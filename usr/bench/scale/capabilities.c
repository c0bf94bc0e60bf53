/* Capabilities to distinct ranges, so that each is a node of the mapping database. */
#include "scale.h"

#include <barrelfish/sys_debug.h>
#include <driftfish/ram.h>

#define PIECE_BYTES (BASE_PAGE_SIZE / L2_CNODE_SLOTS)

static struct capref *cnodes;

static struct capref nth(size_t index)
{
    return (struct capref){build_cnoderef(cnodes[index / L2_CNODE_SLOTS], CNODE_TYPE_OTHER),
                           index % L2_CNODE_SLOTS};
}

static size_t database_size(void)
{
    size_t size;
    MUST(sys_debug_get_mdb_size(&size));
    return size;
}

void scale_capabilities(size_t count)
{
    const size_t cnode_count = DIVIDE_ROUND_UP(count, L2_CNODE_SLOTS);
    struct capref ram, spare;
    cnodes = calloc(cnode_count, sizeof *cnodes);
    assert(cnodes);
    MUST(ram_alloc_exact(&ram, cnode_count * BASE_PAGE_SIZE, 0));
    MUST(slot_alloc(&spare));

    phase_begin();
    for (size_t i = 0; i < cnode_count; i++) {
        size_t first = i * L2_CNODE_SLOTS;
        MUST(cnode_create_l2(&cnodes[i], NULL));
        MUST(cap_retype(nth(first), ram, i * BASE_PAGE_SIZE, ObjType_RAM, PIECE_BYTES,
                        MIN(count - first, L2_CNODE_SLOTS)));
    }
    phase_end("retype", count);
    const size_t full = database_size();

    phase_begin();
    for (size_t i = 0; i < count / 4; i++) {
        MUST(cap_copy(spare, nth(scatter(i, count))));
        MUST(cap_delete(spare));
    }
    phase_end("copy", count / 4);

    phase_begin();
    for (size_t i = 0; i < count / 4; i++)
        MUST(cap_delete(nth(scatter(i, count))));
    phase_end("delete", count / 4);

    phase_begin();
    MUST(cap_revoke(ram));
    phase_end("revoke", count - count / 4);
    assert(database_size() == full - count);

    for (size_t i = 0; i < cnode_count; i++)
        MUST(cap_destroy(cnodes[i]));
    MUST(cap_destroy(ram));
    MUST(slot_free(spare));
    free(cnodes);
}
