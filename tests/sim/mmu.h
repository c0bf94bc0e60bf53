/* A model of one core's MMU, with a TLB for each PCID. It is the worst that the architecture
 * allows: it caches every entry of every level that it can reach, as soon as it can, and never
 * evicts. */
#ifndef TESTS_SIM_MMU_H
#define TESTS_SIM_MMU_H

#include "host.h"

/* It sees the first two entries of each table, and the lookup window of two CNodes. */
#define MMU_INDICES 2
#define MMU_USER_PAGES 16
#define MMU_FIRST_CNODE 2
#define MMU_TAGS 16

/* Start empty, in the CPU driver's own address space, and take host_machine's flushes. */
void mmu_start(gensize_t memory_bytes);

/* The address of user page 0 to MMU_USER_PAGES - 1. */
genvaddr_t mmu_address(unsigned page);

/* What is in CR3, and a write to it. */
uint64_t mmu_loaded(void);
void mmu_load(uint64_t translation);

/* User mode is about to run. Returns what is wrong with the TLB, or NULL. */
const char *mmu_check(void);

/* A caller has asked to flush only this range. It must bear with its other stale pages, until the
 * next switch, or until the right to that memory is lost. */
void mmu_excuse_all_but(genvaddr_t address, gensize_t bytes);
void mmu_end_excuses(genpaddr_t base, genpaddr_t end);

/* Whether the loaded tables translate an address through this page table entry. */
bool mmu_passes_through(genvaddr_t address, const uint64_t *entry);

#endif
