/* Asks CPUID, and tries the time stamp counter out. */
#include "identify.h"

#include "timer.h"
#include <cpuid.h>
#include <string.h>

#define LEAF_FEATURES 1
#define FEATURE_HYPERVISOR (1U << 31)
#define LEAF_HYPERVISOR 0x40000000
#define LEAF_NAME 0x80000002
#define NAME_LEAVES 3

#define TRIES 5
#define CHAIN 256

const char *processor_name(void)
{
    static unsigned words[4 * NAME_LEAVES + 1];
    for (unsigned leaf = 0, *next = words; leaf < NAME_LEAVES; leaf++, next += 4)
        __get_cpuid(LEAF_NAME + leaf, &next[0], &next[1], &next[2], &next[3]);
    const char *name = (const char *)words;
    name += strspn(name, " ");
    return *name ? name : "unknown";
}

static const char *hypervisor_signature(void)
{
    static unsigned words[4];
    unsigned eax, ebx, ecx, edx;
    __cpuid(LEAF_FEATURES, eax, ebx, ecx, edx);
    if (!(ecx & FEATURE_HYPERVISOR))
        return NULL;
    __cpuid(LEAF_HYPERVISOR, eax, words[0], words[1], words[2]);
    return words[0] ? (const char *)words : "unknown hypervisor";
}

#define LEAST_TICKS(instruction, count)                                                 \
    ({                                                                                  \
        uint64_t least = UINT64_MAX;                                                    \
        for (int try = 0; try < TRIES; try++) {                                         \
            uint64_t start = tsc_before();                                              \
            __asm__ volatile(".rept %c0; " instruction "; .endr" ::"i"(count) : "rax"); \
            uint64_t ticks = tsc_after() - start;                                       \
            least = ticks < least ? ticks : least;                                      \
        }                                                                               \
        least;                                                                          \
    })

/* No processor takes exactly one tick both for a nop and for a dependent multiplication. */
static bool counts_instructions(void)
{
    return LEAST_TICKS("nop", 2 * CHAIN) - LEAST_TICKS("nop", CHAIN) == CHAIN &&
           LEAST_TICKS("imul %%rax, %%rax", 2 * CHAIN) - LEAST_TICKS("nop", CHAIN) == CHAIN;
}

const char *accelerator_name(void)
{
    const char *signature = hypervisor_signature();
    if (signature == NULL)
        return counts_instructions() ? "emulator" : "none";
    if (strcmp(signature, "TCGTCGTCGTCG") == 0)
        return "tcg";
    return strcmp(signature, "KVMKVMKVM") == 0 ? "kvm" : signature;
}

enum clock clock_kind(void)
{
    static bool is_known;
    static enum clock kind;
    if (!is_known) {
        is_known = true;
        kind = strcmp(accelerator_name(), "tcg") == 0 ? CLOCK_EMULATED : CLOCK_TSC;
        kind = counts_instructions() ? CLOCK_INSTRUCTIONS : kind;
    }
    return kind;
}
