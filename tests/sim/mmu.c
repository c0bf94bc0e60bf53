/* The model MMU. */
#include "mmu.h"

#include "vm/tlb.h"
#include <stdio.h>
#include <string.h>

#define LEVELS 4
#define PAGES (MMU_USER_PAGES + MMU_INDICES)

struct cached {
    uint64_t entries[LEVELS]; /* from the root down; 0 where nothing is cached */
    bool is_excused;
};

static struct cached tlbs[MMU_TAGS][PAGES];
static uint64_t loaded;
static gensize_t memory_end;

static unsigned bits_of(unsigned level)
{
    return BASE_PAGE_BITS + PTABLE_BITS * (LEVELS - 1 - level);
}

static bool is_leaf(uint64_t entry, unsigned level)
{
    return entry != 0 && (level == LEVELS - 1 || entry & PTABLE_LARGE_PAGE);
}

genvaddr_t mmu_address(unsigned page)
{
    if (page >= MMU_USER_PAGES)
        return WINDOW_ADDRESS + (page - MMU_USER_PAGES + MMU_FIRST_CNODE) * OBJSIZE_L2CNODE;
    genvaddr_t address = 0;
    for (unsigned level = 0; level < LEVELS; level++)
        address |= (genvaddr_t)(page >> level & 1) << bits_of(level);
    return address;
}

/* The present entries on the way to an address; NULL from where the walk ends. */
static void walk(genvaddr_t address, const uint64_t *path[LEVELS])
{
    genpaddr_t table = loaded & PTABLE_ADDRESS_MASK;
    for (unsigned level = 0; level < LEVELS; level++) {
        path[level] = NULL;
        if (table == 0 || table >= memory_end)
            continue;
        const uint64_t *entry =
            (const uint64_t *)phys_to_virt(table) + (address >> bits_of(level)) % PTABLE_SIZE;
        path[level] = *entry & PTABLE_PRESENT ? entry : NULL;
        table = path[level] && !is_leaf(*entry, level) ? *entry & PTABLE_ADDRESS_MASK : 0;
    }
}

static struct cached *loaded_tlb(void)
{
    return tlbs[loaded & TLB_TAGS_MAX];
}

static void fill(void)
{
    for (unsigned page = 0; page < PAGES; page++) {
        const uint64_t *path[LEVELS];
        walk(mmu_address(page), path);
        uint64_t *entries = loaded_tlb()[page].entries;
        for (unsigned level = 0; level < LEVELS && path[level]; level++)
            entries[level] = entries[level] != 0 ? entries[level] : *path[level];
    }
}

/* invlpg also empties the caches of higher levels, but like the page only for the loaded PCID. */
static void flush(struct core *core, genvaddr_t address)
{
    (void)core;
    if (address == 0)
        memset(tlbs, 0, sizeof tlbs);
    for (unsigned page = 0; address != 0 && page < PAGES; page++) {
        uint64_t *entries = loaded_tlb()[page].entries;
        for (unsigned level = 0; level < LEVELS; level++) {
            if (!is_leaf(entries[level], level) ||
                (mmu_address(page) ^ address) >> bits_of(level) == 0)
                entries[level] = 0;
        }
    }
    fill();
}

static void forget_root(genpaddr_t root)
{
    if ((loaded & PTABLE_ADDRESS_MASK) == root)
        mmu_load(0);
}

void mmu_start(gensize_t memory_bytes)
{
    memset(tlbs, 0, sizeof tlbs);
    loaded = 0;
    memory_end = memory_bytes;
    host_machine.on_flush = flush;
    host_machine.on_forget_root = forget_root;
}

uint64_t mmu_loaded(void)
{
    return loaded;
}

void mmu_load(uint64_t translation)
{
    loaded = translation;
    mmu_end_excuses(0, UINT64_MAX);
    if (!(translation & TRANSLATION_KEEPS_ENTRIES))
        memset(loaded_tlb(), 0, sizeof *tlbs);
    fill();
}

/* The highest level at which a page's cached entry is not the tables'; or LEVELS. */
static unsigned stale_level(unsigned page, bool skips_leaves)
{
    const uint64_t *path[LEVELS];
    walk(mmu_address(page), path);
    unsigned level = 0;
    for (; level < LEVELS; level++) {
        uint64_t entry = loaded_tlb()[page].entries[level];
        if (entry != 0 && !(skips_leaves && is_leaf(entry, level)) &&
            (path[level] == NULL || *path[level] != entry))
            break;
    }
    return level;
}

const char *mmu_check(void)
{
    static char complaint[128];
    for (unsigned page = 0; page < PAGES; page++) {
        struct cached *cached = &loaded_tlb()[page];
        cached->is_excused &= stale_level(page, false) < LEVELS;
        unsigned level = stale_level(page, cached->is_excused);
        if (level < LEVELS) {
            snprintf(complaint, sizeof complaint,
                     "PCID %lu has the stale entry %#lx of level %u for address %#lx",
                     loaded & TLB_TAGS_MAX, cached->entries[level], LEVELS - level,
                     mmu_address(page));
            return complaint;
        }
    }
    fill();
    return NULL;
}

void mmu_excuse_all_but(genvaddr_t address, gensize_t bytes)
{
    for (unsigned page = 0; page < MMU_USER_PAGES; page++) {
        if (mmu_address(page) - address >= bytes && stale_level(page, false) < LEVELS)
            loaded_tlb()[page].is_excused = true;
    }
}

void mmu_end_excuses(genpaddr_t base, genpaddr_t end)
{
    for (struct cached *cached = loaded_tlb(); cached < loaded_tlb() + PAGES; cached++) {
        for (unsigned level = 0; level < LEVELS; level++) {
            genpaddr_t page = cached->entries[level] & PTABLE_ADDRESS_MASK;
            if (is_leaf(cached->entries[level], level) && page >= base && page < end)
                cached->is_excused = false;
        }
    }
}

bool mmu_passes_through(genvaddr_t address, const uint64_t *entry)
{
    const uint64_t *path[LEVELS];
    walk(address, path);
    for (unsigned level = 0; level < LEVELS; level++) {
        if (path[level] == entry)
            return true;
    }
    return false;
}
