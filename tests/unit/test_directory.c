/* A home's directory and a round's gaps, each against one value per page. */
#include "fixture.h"

#include "capops/roles.h"

#define PAGES 48
#define UPDATES 4000

static void compare_directory(unsigned limit)
{
    static struct directory directory;
    static const unsigned cores[] = {0, 63, 64, PROTOCOL_CORES - 1};
    struct coreset exact[PAGES] = {0};
    uint64_t seed = limit;
    directory_init(&directory, limit);
    for (unsigned i = 0; i < UPDATES; i++) {
        uint64_t first = host_random(&seed, PAGES);
        uint64_t end = first + 1 + host_random(&seed, PAGES - first);
        unsigned core = cores[host_random(&seed, ARRAY_LENGTH(cores))];
        bool listed = host_random(&seed, 2);
        const struct address_range range = {first * PAGE, end * PAGE};
        const struct coreset assigned = exact[host_random(&seed, PAGES)];
        const bool assigns = host_random(&seed, 8) == 0;
        if (assigns)
            directory_assign(&directory, range, &assigned);
        else
            directory_update(&directory, range, core, listed);
        for (uint64_t page = first; page < end; page++) {
            if (assigns)
                exact[page] = assigned;
            else
                (listed ? coreset_add : coreset_remove)(&exact[page], core);
        }

        assert_in_range(directory.count, 1, limit);
        for (uint64_t page = 0; page < PAGES; page++) {
            struct coreset found = {{0}};
            directory_collect(&directory, range_of_pages(page * PAGE, page * PAGE + 1), &found);
            struct coreset with_exact = found;
            coreset_add_all(&with_exact, &exact[page]);
            assert_true(coreset_equals(&found, limit > PAGES ? &exact[page] : &with_exact));
        }
    }
    for (unsigned i = 0; i < ARRAY_LENGTH(cores); i++)
        directory_update(&directory, (struct address_range){0, PAGES * PAGE}, cores[i], false);
    assert_true(limit <= PAGES || directory.count == 1);
}

TEST(directory_with_room_is_exact)
{
    compare_directory(DIRECTORY_ENTRIES_MAX);
}

TEST(full_directory_forgets_no_core)
{
    for (unsigned limit = 1; limit <= 6; limit++)
        compare_directory(limit);
}

static uint64_t pages_in(const struct page_run *runs, unsigned count)
{
    uint64_t pages = 0;
    for (unsigned i = 0; i < count; i++)
        pages |= MASK(runs[i].end) & ~MASK(runs[i].first);
    return pages;
}

TEST(round_keeps_exactly_the_common_gaps_that_it_examined)
{
    uint64_t seed = 1;
    unsigned cut_short = 0;
    for (unsigned run = 0; run < UPDATES; run++) {
        struct round round = {.examined = UINT32_MAX, .gap_count = 1, .gaps = {{0, UINT32_MAX}}};
        uint64_t unheld = UINT64_MAX;
        for (unsigned sharer = 0; sharer < 3; sharer++) {
            struct round_answer answer = {.examined = 63, .gap_count = ANSWER_GAPS};
            for (uint32_t i = 0, at = 0; i < ANSWER_GAPS; i++) {
                answer.gaps[i] = (struct page_run){at, at + 3 + (uint32_t)host_random(&seed, 9)};
                at = answer.gaps[i].end + 1;
            }
            round_intersect(&round, &answer);
            unheld &= pages_in(answer.gaps, answer.gap_count);
        }
        struct page_run held = {(uint32_t)host_random(&seed, 40), 0};
        held.end = held.first + 1;
        round_exclude(&round, held);
        unheld &= ~pages_in(&held, 1);
        assert_in_range(round.examined, 1, 63);
        assert_int_equal(pages_in(round.gaps, round.gap_count), unheld & MASK(round.examined));
        cut_short += round.examined < 63;
    }
    assert_int_not_equal(cut_short, 0);
}
