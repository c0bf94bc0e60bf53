/* The home map and the free map, each against one value per page. */
#include "fixture.h"

#include <barrelfish_kpi/free_map.h>
#include <barrelfish_kpi/home_map.h>
#include <string.h>

#define BLOCK_PAGES (HOME_BLOCK_BYTES / PAGE)
#define FIRST_PAGE (BLOCK_PAGES - 3)
#define PAGES (4 * BLOCK_PAGES)
#define CHANGES 2000

static uint64_t seed;

/* Often at the edge of a block, where both maps have their special cases. */
static uint64_t any_page(void)
{
    uint64_t page = FIRST_PAGE + host_random(&seed, PAGES);
    return page >= BLOCK_PAGES && host_random(&seed, 2) ? ROUND_DOWN(page, BLOCK_PAGES) : page;
}

static struct address_range any_pages(void)
{
    uint64_t first = any_page(), last = host_random(&seed, 4) ? any_page() : first;
    return first < last ? (struct address_range){first * PAGE, last * PAGE}
                        : (struct address_range){last * PAGE, (first + 1) * PAGE};
}

static void compare_home_map(uint32_t entry_count)
{
    const struct home_range range = {
        .base = FIRST_PAGE * PAGE, .bytes = PAGES * PAGE, .entry_count = entry_count};
    const struct home_map map = {&range, 1, test_calloc(home_range_blocks(&range), 2),
                                 test_calloc(entry_count + 1, 2)};
    unsigned exact[FIRST_PAGE + PAGES] = {0};
    for (unsigned i = 0; i < CHANGES; i++) {
        const struct address_range wanted = any_pages(), moved = home_map_round_out(&range, wanted);
        assert_true(moved.base <= wanted.base && moved.end >= wanted.end);
        assert_true(entry_count < PAGES || (moved.base == wanted.base && moved.end == wanted.end));
        unsigned entry =
            (unsigned)host_random(&seed, 3) | (host_random(&seed, 2) ? HOME_MOVING : 0);
        home_map_set(&map, &range, moved, entry);
        for (genpaddr_t at = moved.base; at < moved.end; at += PAGE)
            exact[at / PAGE] = entry;

        struct address_range asked = any_pages(), stretch = asked;
        const unsigned home = home_map_first_stretch(&map, &range, &stretch);
        genpaddr_t end = asked.base;
        for (; end < asked.end && (exact[end / PAGE] & ~HOME_MOVING) == home; end += PAGE)
            assert_int_equal(home_map_entry(&map, &range, end), exact[end / PAGE]);
        assert_int_equal(stretch.end, end);
    }
    assert_int_equal(map.pages[entry_count], 0);
    test_free(map.blocks);
    test_free(map.pages);
}

TEST(the_home_map_is_exact_to_the_page)
{
    compare_home_map(PAGES);
}

TEST(blocks_without_entries_for_their_pages_move_whole)
{
    compare_home_map(PAGES / 2);
    compare_home_map(0);
}

static bool are_all_set(const bool *pages, uint64_t count)
{
    return memchr(pages, false, count) == NULL;
}

TEST(the_free_map_finds_the_first_run_that_fits)
{
    static struct {
        struct boot_info boot;
        uint64_t words[(FIRST_PAGE + PAGES) / 64 + 1];
    } area = {.boot.free_map_offset = sizeof area.boot};
    bool exact[FIRST_PAGE + PAGES] = {false};
    for (unsigned i = 0; i < CHANGES; i++) {
        const struct address_range changed = any_pages();
        const bool is_free = host_random(&seed, 2);
        uint64_t flips = 0;
        for (genpaddr_t at = changed.base; at < changed.end; at += PAGE) {
            flips += exact[at / PAGE] != is_free;
            exact[at / PAGE] = is_free;
        }
        assert_int_equal(free_map_set(&area.boot, changed, is_free), flips);
        assert_int_equal(free_map_count(&area.boot, changed) * PAGE,
                         is_free ? changed.end - changed.base : 0);

        struct address_range within = any_pages();
        const uint64_t count = 1 + host_random(&seed, 200), step = BIT(host_random(&seed, 8));
        uint64_t page = ROUND_UP(within.base / PAGE, step), limit = within.end / PAGE;
        while (page + count <= limit && !are_all_set(&exact[page], count))
            page += step;
        assert_int_equal(free_map_find(&area.boot, &within, count * PAGE, step * PAGE),
                         page + count <= limit);
        assert_true(page + count > limit || within.base == page * PAGE);
    }
}
