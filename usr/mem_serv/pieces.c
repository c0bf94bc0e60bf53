/* A piece is the lowest that is free, which leaves the top of memory for large frames. Cores that
 * want one at the same time would all choose the same, so each advances its node's cursor past its
 * choice. The cursor goes back to the bottom when nothing is left above it, or it has stood
 * still for a while. */
#include "pieces.h"

#include <driftfish/system/runtime.h>

#define STILL_MILLISECONDS 1
#define TRIES 16

/* A piece in whole blocks wastes up to one request at its end, so it must hold this many. */
#define REQUESTS_PER_PIECE 8

struct range_set own_pieces;

static bool take_home(const struct home_range *range, struct address_range pages)
{
    const struct monitor_call call = {
        MONITOR_TAKE_HOME,
        {capref_address(root_of(range)), pages.base - range->base, pages.end - pages.base}};
    return err_is_ok(driftfish_monitor_call(&call, NULL));
}

/* Of two cores that gather the same pages, the one that began first gives way. */
bool pieces_gather(const struct home_range *range, struct address_range pages)
{
    const struct home_map map = home_map_of(BOOT_INFO);
    const coreid_t core = disp_get_core_id();
    for (struct address_range rest = pages; rest.base < rest.end;) {
        struct address_range stretch = rest;
        if (home_map_first_stretch(&map, range, &stretch) != core && !take_home(range, stretch))
            return false;
        if (home_map_entry(&map, range, pages.base) != core)
            return false;
        rest.base = stretch.end;
    }
    return true;
}

/* The search for a piece in a range. Requests too large for whole blocks fill theirs exactly. */
static struct search shape_piece(const struct search *search, const struct home_range *range)
{
    const gensize_t usual = BOOT_INFO->piece_bytes;
    const gensize_t stride = ROUND_UP(search->bytes, search->alignment);
    struct search piece = *search;
    piece.bytes = MAX(usual / stride, 1) * stride;
    if (stride <= usual / REQUESTS_PER_PIECE ||
        range->entry_count < range->bytes / BASE_PAGE_SIZE) {
        piece.bytes = ROUND_UP(MAX(usual, search->bytes), HOME_BLOCK_BYTES);
        piece.alignment = MAX(search->alignment, HOME_BLOCK_BYTES);
    }
    return piece;
}

/* The lowest piece from an address on, and its range; or NULL. */
static const struct home_range *find_piece(nodeid_t node, const struct search *search,
                                           genpaddr_t from, struct address_range *found)
{
    FOR_EACH_RANGE(range, node)
    {
        if (range->is_slice)
            continue;
        const struct search piece = shape_piece(search, range);
        *found = search_within(&piece, range);
        found->base = MAX(found->base, from);
        if (free_map_find(BOOT_INFO, found, piece.bytes, piece.alignment)) {
            found->end = found->base + piece.bytes;
            return range;
        }
    }
    return NULL;
}

/* Choose a piece that no other core has chosen lately. An addition always succeeds, so that many
 * cores need not repeat a comparison; what it yields may then turn out not to be free. */
static const struct home_range *choose_piece(struct piece_cursor *cursor, nodeid_t node,
                                             const struct search *search,
                                             struct address_range *piece)
{
    genpaddr_t seen = __atomic_load_n(&cursor->next, __ATOMIC_RELAXED);
    const struct home_range *range = find_piece(node, search, seen, piece);
    if (range == NULL)
        return NULL;
    if (piece->base != seen)
        __atomic_compare_exchange_n(&cursor->next, &seen, piece->base, false, __ATOMIC_RELAXED,
                                    __ATOMIC_RELAXED);
    genpaddr_t chosen =
        __atomic_fetch_add(&cursor->next, piece->end - piece->base, __ATOMIC_RELAXED);
    return chosen == piece->base ? range : find_piece(node, search, chosen, piece);
}

bool pieces_add(nodeid_t node, const struct search *search)
{
    struct piece_cursor *cursor =
        (struct piece_cursor *)(SYSTEM_AREA_ADDRESS + BOOT_INFO->cursors_offset) + node;
    uint64_t moved_at = __atomic_load_n(&cursor->moved_at, __ATOMIC_RELAXED);
    if ((int64_t)(rdtsc() - moved_at) > (int64_t)(STILL_MILLISECONDS * BOOT_INFO->tsc_per_ms) &&
        __atomic_compare_exchange_n(&cursor->moved_at, &moved_at, rdtsc(), false, __ATOMIC_RELAXED,
                                    __ATOMIC_RELAXED))
        __atomic_store_n(&cursor->next, 0, __ATOMIC_RELAXED);

    bool has_rewound = __atomic_load_n(&cursor->next, __ATOMIC_RELAXED) == 0;
    for (unsigned tries = 0; tries < TRIES; tries++) {
        struct address_range piece;
        const struct home_range *range = choose_piece(cursor, node, search, &piece);
        if (range == NULL) {
            if (has_rewound)
                return false;
            __atomic_store_n(&cursor->next, 0, __ATOMIC_RELAXED);
            has_rewound = true;
            continue;
        }
        __atomic_store_n(&cursor->moved_at, rdtsc(), __ATOMIC_RELAXED);
        if (pieces_gather(range, piece)) {
            range_set_add(&own_pieces, piece.base, piece.end);
            return true;
        }
    }
    return false;
}
