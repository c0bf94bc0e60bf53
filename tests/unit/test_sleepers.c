/* The heap of sleeping dispatchers. */
#include "fixture.h"

#include "sched/sleepers.h"

#define SLEEPERS 1000

static struct dcb *sleeper(unsigned index)
{
    return phys_to_virt(RAM_BASE + index * 3 * PAGE);
}

static unsigned depth_of(const struct dcb *root)
{
    if (root == NULL)
        return 0;
    unsigned left = depth_of(root->later[0]), right = depth_of(root->later[1]);
    return 1 + (left > right ? left : right);
}

TEST(the_earliest_sleeper_is_on_top_of_a_shallow_heap)
{
    struct dcb *root = NULL;
    uint64_t random = 1;
    for (unsigned i = 0; i < SLEEPERS; i++) {
        sleeper(i)->wakeup = SLEEPERS - i;
        sleepers_add(&root, sleeper(i));
    }
    assert_in_range(depth_of(root), 10, 14);

    for (unsigned step = 0; step < 5 * SLEEPERS; step++) {
        struct dcb *chosen = root && step % 3 == 0 ? root : sleeper(host_random(&random, SLEEPERS));
        if (chosen->wakeup != 0) {
            sleepers_remove(&root, chosen);
        } else {
            chosen->wakeup = 1 + host_random(&random, SLEEPERS);
            sleepers_add(&root, chosen);
        }
        uint64_t earliest = UINT64_MAX;
        for (unsigned i = 0; i < SLEEPERS; i++) {
            if (sleeper(i)->wakeup != 0 && sleeper(i)->wakeup < earliest)
                earliest = sleeper(i)->wakeup;
        }
        assert_int_equal(root ? root->wakeup : UINT64_MAX, earliest);
    }
}
