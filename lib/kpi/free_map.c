/* The free map is read and written a word at a time. */
#include <barrelfish_kpi/free_map.h>

#define WORD_BITS 64

static uint64_t *word_of(const struct boot_info *boot, uint64_t page)
{
    return (uint64_t *)((uintptr_t)boot + boot->free_map_offset) + page / WORD_BITS;
}

static uint64_t bits_around(const struct boot_info *boot, uint64_t page)
{
    return __atomic_load_n(word_of(boot, page), __ATOMIC_RELAXED);
}

static uint64_t next_word(uint64_t page)
{
    return ROUND_DOWN(page, WORD_BITS) + WORD_BITS;
}

uint64_t free_map_set(struct boot_info *boot, struct address_range pages, bool is_free)
{
    uint64_t changed = 0;
    for (uint64_t page = pages.base >> BASE_PAGE_BITS, end = pages.end >> BASE_PAGE_BITS;
         page < end; page = next_word(page)) {
        /* Another home may own other bits of this word, so only our own are flipped. */
        uint64_t now = bits_around(boot, page);
        uint64_t flip = bitmap_bits_from(page, end) & (is_free ? ~now : now);
        if (flip != 0)
            __atomic_fetch_xor(word_of(boot, page), flip, __ATOMIC_RELAXED);
        changed += (uint64_t)__builtin_popcountl(flip);
    }
    return changed;
}

uint64_t free_map_count(const struct boot_info *boot, struct address_range pages)
{
    uint64_t count = 0;
    for (uint64_t page = pages.base >> BASE_PAGE_BITS, end = pages.end >> BASE_PAGE_BITS;
         page < end; page = next_word(page))
        count +=
            (uint64_t)__builtin_popcountl(bits_around(boot, page) & bitmap_bits_from(page, end));
    return count;
}

/* The first free page from `page` on; or one that is not below `limit`. */
static uint64_t next_free(const struct boot_info *boot, uint64_t page, uint64_t limit)
{
    for (; page < limit; page = next_word(page)) {
        uint64_t matches = bits_around(boot, page) >> (page % WORD_BITS);
        if (matches != 0)
            return page + (uint64_t)__builtin_ctzl(matches);
    }
    return page;
}

/* Where the free pages begin that reach up to `end`, looking no further than `start`. */
static uint64_t start_of_free(const struct boot_info *boot, uint64_t start, uint64_t end)
{
    for (; end > start; end = ROUND_DOWN(end - 1, WORD_BITS)) {
        uint64_t used = ~bits_around(boot, end - 1) << (WORD_BITS - 1 - (end - 1) % WORD_BITS);
        if (used != 0)
            return end - (uint64_t)__builtin_clzl(used);
    }
    return start;
}

/* Looking at a candidate from its end passes over many small holes at once. */
bool free_map_find(const struct boot_info *boot, struct address_range *within, gensize_t bytes,
                   gensize_t alignment)
{
    const uint64_t count = bytes >> BASE_PAGE_BITS, limit = within->end >> BASE_PAGE_BITS;
    for (uint64_t page = within->base >> BASE_PAGE_BITS;;) {
        uint64_t start = ROUND_UP(next_free(boot, page, limit), alignment >> BASE_PAGE_BITS);
        if (start + count > limit)
            return false;
        page = start_of_free(boot, start, start + count);
        if (page <= start) {
            within->base = start << BASE_PAGE_BITS;
            return true;
        }
    }
}
