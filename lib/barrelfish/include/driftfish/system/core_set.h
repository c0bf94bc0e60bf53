/* Sets of cores. All zeroes is the empty one. */
#ifndef DRIFTFISH_SYSTEM_CORE_SET_H
#define DRIFTFISH_SYSTEM_CORE_SET_H

#include <barrelfish/types.h>
#include <bitmacros.h>

DRIFTFISH_BEGIN_DECLS

#define CORE_SET_WORDS DIVIDE_ROUND_UP(MAX_CPUS, 64)

struct core_set {
    uint64_t words[CORE_SET_WORDS];
};

/* Whether the core is in the set. Any number may be asked about. */
static inline bool core_set_has(const struct core_set *set, unsigned core)
{
    return core < MAX_CPUS &&
           (__atomic_load_n(&set->words[core / 64], __ATOMIC_ACQUIRE) & BIT(core % 64)) != 0;
}

/* Add a core, or take it out and return whether it was in. Both are atomic. */
static inline void core_set_add(struct core_set *set, unsigned core)
{
    __atomic_fetch_or(&set->words[core / 64], BIT(core % 64), __ATOMIC_SEQ_CST);
}

static inline bool core_set_take(struct core_set *set, unsigned core)
{
    return (__atomic_fetch_and(&set->words[core / 64], ~BIT(core % 64), __ATOMIC_SEQ_CST) &
            BIT(core % 64)) != 0;
}

/* How many cores the set has. */
static inline unsigned core_set_count(const struct core_set *set)
{
    unsigned count = 0;
    for (unsigned i = 0; i < CORE_SET_WORDS; i++)
        count += (unsigned)__builtin_popcountl(set->words[i]);
    return count;
}

/* The first core of the set from `core` on, or MAX_CPUS. */
static inline unsigned core_set_next(const struct core_set *set, unsigned core)
{
    for (; core < MAX_CPUS; core = ROUND_UP(core + 1, 64U)) {
        uint64_t rest = __atomic_load_n(&set->words[core / 64], __ATOMIC_SEQ_CST) >> core % 64;
        if (rest != 0)
            return core + (unsigned)__builtin_ctzl(rest);
    }
    return MAX_CPUS;
}

// NOLINTBEGIN(bugprone-macro-parentheses): `core` is declared here
#define FOR_EACH_CORE(core, set)                                   \
    for (unsigned core = core_set_next(set, 0); (core) < MAX_CPUS; \
         (core) = core_set_next(set, (core) + 1))
// NOLINTEND(bugprone-macro-parentheses)

DRIFTFISH_END_DECLS

#endif
