/* Instances, and their gates.
 *
 * A reader publishes the gate and then looks for a writer. A writer takes the gate and then looks
 * for readers. Both fence in between, so at least one of them sees the other. */
#include "instance.h"

#include <stdatomic.h>

#define SPINNING_TRIES 24
#define PAUSE_BITS_MAX 6
#define SLEEP_BITS_MIN 3
#define SLEEP_BITS_MAX 9

__thread struct instance *own_instance;
struct instance *_Atomic instances[MAX_CPUS];

bool instance_create(void)
{
    struct instance *made = aligned_alloc(_Alignof(struct instance), sizeof *made);
    if (!made)
        return false;
    *made = (struct instance){.core = disp_get_core_id(), .waitset = get_default_waitset()};
    instances[made->core] = own_instance = made;
    return true;
}

void back_off(unsigned *tries)
{
    const unsigned earlier = (*tries)++;
    if (earlier >= SPINNING_TRIES) {
        barrelfish_usleep(BIT(MIN(earlier - SPINNING_TRIES + SLEEP_BITS_MIN, SLEEP_BITS_MAX)));
        return;
    }
    /* At random, or two that are in each other's way could stay in step. */
    const uint64_t scattered = rdtsc() * 0x9e3779b97f4a7c15UL >> 32;
    for (uint64_t pauses = 1 + (scattered & MASK(MIN(earlier, PAUSE_BITS_MAX))); pauses--;)
        __builtin_ia32_pause();
}

static bool holds(const struct instance *instance, const struct gate *gate)
{
    for (size_t place = 0; place < GATES_HELD_MAX; place++) {
        if (instance->held[place] == gate)
            return true;
    }
    return false;
}

static unsigned take_place(struct instance *own)
{
    const unsigned place = __builtin_ctz(~own->held_places);
    assert(place < GATES_HELD_MAX);
    own->held_places |= BIT(place);
    return place;
}

/* The order matters: a writer that has finished may have taken this core out of the readers. */
static inline bool admits(const struct gate *gate, coreid_t core)
{
    return gate->writer == 0 && core_set_has(&gate->readers, core);
}

static __attribute__((noinline)) void await_admission(struct gate *gate, unsigned place)
{
    struct instance *own = own_instance;
    own->held[place] = NULL;
    const bool is_inside = holds(own, gate); /* then any writer is still waiting for this core */
    unsigned tries = 0;
    do {
        if (gate->writer != 0 && !is_inside)
            own->held[place] = NULL;
        while (gate->writer != 0 && !is_inside)
            back_off(&tries);
        own->held[place] = gate;
        if (!core_set_has(&gate->readers, own->core))
            core_set_add(&gate->readers, own->core);
    } while (!is_inside && !admits(gate, own->core));
}

void gate_read(struct gate *gate)
{
    struct instance *own = own_instance;
    const coreid_t core = own->core;
    const unsigned place = take_place(own);
    own->held[place] = gate;
    if (unlikely(!admits(gate, core)))
        await_admission(gate, place);
}

bool gate_try_read(struct gate *gate)
{
    struct instance *own = own_instance;
    own->held[take_place(own)] = gate;
    if (!core_set_has(&gate->readers, own->core))
        core_set_add(&gate->readers, own->core);
    const bool is_admitted = admits(gate, own->core);
    if (!is_admitted)
        gate_leave(gate);
    return is_admitted;
}

static bool try_to_close(struct gate *gate)
{
    unsigned nobody = 0;
    return atomic_compare_exchange_strong(&gate->writer, &nobody, own_instance->core + 1U);
}

/* Wait for the other cores' readers to leave. Unless `is_patient`, only while spinning pays. */
static bool drain(struct gate *gate, bool is_patient)
{
    FOR_EACH_CORE(core, &gate->readers)
    {
        const bool is_own = core == own_instance->core;
        for (unsigned tries = 0; !is_own && holds(instances[core], gate); back_off(&tries)) {
            if (!is_patient && tries == SPINNING_TRIES)
                return false;
        }
        if (!is_own || !holds(own_instance, gate))
            core_set_take(&gate->readers, core);
    }
    return true;
}

static void note_written(struct gate *gate)
{
    struct instance *own = own_instance;
    const unsigned place = take_place(own);
    own->written_places |= BIT(place);
    atomic_store_explicit(&own->held[place], gate, memory_order_relaxed);
}

static void open_again(struct gate *gate)
{
    atomic_store_explicit(&gate->writer, 0, memory_order_release);
}

void gate_write(struct gate *gate)
{
    for (unsigned tries = 0; !try_to_close(gate);) {
        do
            back_off(&tries);
        while (gate->writer != 0);
    }
    drain(gate, true);
    note_written(gate);
}

bool gate_try_write(struct gate *gate)
{
    if (!try_to_close(gate))
        return gate_is_written(gate);
    const bool is_drained = drain(gate, false);
    if (is_drained)
        note_written(gate);
    else
        open_again(gate);
    return is_drained;
}

static inline void leave_place(struct instance *own, unsigned place)
{
    struct gate *gate = own->held[place];
    atomic_store_explicit(&own->held[place], NULL, memory_order_release);
    own->held_places &= ~BIT(place);
    if (own->written_places & BIT(place)) {
        own->written_places &= ~BIT(place);
        open_again(gate);
    }
}

void gate_leave(struct gate *gate)
{
    struct instance *own = own_instance;
    unsigned places =
        own->written_places && gate_is_written(gate) ? own->written_places : own->held_places;
    while (own->held[__builtin_ctz(places)] != gate)
        places &= places - 1;
    const unsigned place = __builtin_ctz(places);
    leave_place(own, place);
}

/* Those that are written go first, since opening one touches it, and the others keep it there. */
void gates_leave_all(void)
{
    struct instance *own = own_instance;
    while (own->written_places)
        leave_place(own, log2floor(own->written_places));
    while (own->held_places)
        leave_place(own, log2floor(own->held_places));
}
