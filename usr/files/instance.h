/* What one serving core keeps for itself, and the locks by which the serving cores share the rest.
 *
 * An instance is one thread, with the clients that have bound to its core. It handles one call at a
 * time, and finishes it. Slots and bindings are one core's, so for those of another instance it
 * visits that core, where it runs beside that instance's own thread.
 *
 * The tree is guarded by gates. A gate is a lock for many readers or one writer, in which readers
 * write nothing that they share: all cores pass through "/" at every call, and a count of readers
 * there would serialise them. A reader instead names the gate in a cache line of its own. A gate
 * remembers which cores have read it since it was last written, and a writer looks at the lines of
 * those alone. So a gate that one core uses costs no transfer, and nor does one that all only read.
 *
 * A record is freed at once, so whoever comes to a gate must hold something that keeps it in
 * existence: the gate before it on a path, or a handle. */
#ifndef FILES_INSTANCE_H
#define FILES_INSTANCE_H

#include <barrelfish/barrelfish.h>
#include <driftfish/system/mutex.h>
#include <driftfish/system/tree.h>
#include <sys/queue.h>

#define GATES_HELD_MAX 8 /* a rename of a folder over another takes seven */
#define HANDLE_BUCKETS 128

/* It starts as zeroes. */
struct gate {
    _Atomic unsigned writer; /* its core and 1 */
    struct core_set readers; /* since it was last written */
};

// NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): other cores read the first line alone
struct instance {
    _Alignas(CACHE_LINE_SIZE) struct gate *_Atomic held[GATES_HELD_MAX];

    _Alignas(CACHE_LINE_SIZE) coreid_t core;
    unsigned held_places, written_places; /* bits for the entries of `held` */
    struct waitset *waitset;
    _Atomic size_t allowance; /* see space.c */

    /* Its open handles, by the numbers of their nodes. */
    _Atomic bool are_handles_locked;
    LIST_HEAD(handle_list, handle) handles[HANDLE_BUCKETS];
};

/* The calling thread's, also while it visits. */
extern __thread struct instance *own_instance;

/* NULL for a core that has none. */
extern struct instance *_Atomic instances[MAX_CPUS];

/* Make the calling thread its core's instance. False without memory. */
bool instance_create(void);

/* Wait before a further try, and longer each time: at first by spinning, and then by sleeping,
 * since whoever is in the way may have lost its turn. `tries` starts at 0. */
void back_off(unsigned *tries);

/* Wait for a gate, and hold it. The caller may read one twice. */
void gate_read(struct gate *gate);
void gate_write(struct gate *gate);

/* Hold a gate for reading, unless another is writing it or about to. */
bool gate_try_read(struct gate *gate);

/* Hold a gate for writing, unless that would take long. The caller may hold it already, either way.
 * After a failure it must leave all gates before it tries again, which is what spares names an
 * order among their gates. */
bool gate_try_write(struct gate *gate);

/* Cease to write a gate, or else undo one gate_read(); and let go of everything. */
void gate_leave(struct gate *gate);
void gates_leave_all(void);

static inline bool gate_is_written(const struct gate *gate)
{
    return gate->writer == own_instance->core + 1U;
}

#endif
