/* The loads on Driftfish's memory servers, name service and spawn servers. */
#include "../harness.h"
#include "portable/load.h"

#include <barrelfish/nameservice_client.h>
#include <barrelfish/spawn_client.h>

#define BLOCK_BITS 18
_Static_assert(1 << BLOCK_BITS == BLOCK_BYTES, "a block's size");

static struct capref blocks[BLOCKS];

static void take_blocks(void)
{
    for (int i = 0; i < BLOCKS; i++)
        MUST(ram_alloc(&blocks[i], BLOCK_BITS));
}

static void return_blocks(void)
{
    for (int i = 0; i < BLOCKS; i++)
        MUST(cap_destroy(blocks[i]));
}

static void take_and_return(void)
{
    for (int round = 0; round < BLOCK_ROUNDS; round++) {
        take_blocks();
        return_blocks();
    }
}

/* In one more round, each block is RAM of the right size, and none is another. */
static void check_blocks(void)
{
    genpaddr_t bases[BLOCKS];
    take_blocks();
    for (int i = 0; i < BLOCKS; i++) {
        struct capability block;
        MUST(cap_direct_identify(blocks[i], &block));
        VERIFY(block.type == ObjType_RAM && get_size(&block) == BLOCK_BYTES);
        bases[i] = get_address(&block);
        for (int earlier = 0; earlier < i; earlier++)
            VERIFY(bases[earlier] != bases[i]);
    }
    return_blocks();
}

const struct load memory_load = {
    .run = take_and_return, .check = check_blocks, .bytes = BLOCKS * BLOCK_BYTES};

static void use_large_memory(void)
{
    struct capref frames[LARGE_BLOCKS];
    void *memory[LARGE_BLOCKS];
    for (int i = 0; i < LARGE_BLOCKS; i++) {
        MUST(frame_alloc(&frames[i], LARGE_BLOCK_BYTES, NULL));
        MUST(vspace_map_one_frame(&memory[i], LARGE_BLOCK_BYTES, frames[i], NULL, NULL));
        touch_fresh_pages(memory[i], LARGE_BLOCK_BYTES);
    }
    for (int i = 0; i < LARGE_BLOCKS; i++) {
        MUST(vspace_unmap(memory[i]));
        MUST(cap_destroy(frames[i]));
    }
}

const struct load large_memory_load = {.run = use_large_memory,
                                       .bytes = LARGE_BLOCKS * LARGE_BLOCK_BYTES};

static char own_name[RESULT_NAME_BYTES];

/* The name service takes any number for an iref. */
static iref_t own_iref(void)
{
    return 1 + worker_number();
}

static void register_name(void)
{
    snprintf(own_name, sizeof own_name, "scaling.%ld.%u", crowd_id(), worker_number());
    MUST(nameservice_register(own_name, own_iref()));
}

static void look_name_up(void)
{
    const iref_t expected = own_iref();
    for (int i = 0; i < LOOKUPS; i++) {
        iref_t iref = 0;
        MUST(nameservice_lookup(own_name, &iref));
        VERIFY(iref == expected);
    }
}

const struct load names_load = {.prepare = register_name, .run = look_name_up};

static void spawn_and_await(void)
{
    for (int i = 0; i < SPAWNS; i++) {
        struct capref domain;
        uint8_t status = EXIT_FAILURE;
        MUST(spawn_program(disp_get_core_id(), "true", (char *[]){"true", NULL}, NULL,
                           SPAWN_FLAGS_DEFAULT, &domain));
        MUST(spawn_wait(domain, &status, false));
        VERIFY(status == EXIT_SUCCESS);
        MUST(cap_destroy(domain));
    }
}

const struct load spawn_load = {.run = spawn_and_await};
