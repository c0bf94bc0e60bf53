/* Wakelocks: what a home's CPU driver answers about them, and how it tells their maker. */
#include "fixture.h"

#define OWN_ENDPOINT SYSTEM(HOST_SLOT_ENDPOINT + APPLICATION)
#define MAKE_LOCK(lock, watch) CALL(INVOKE_ENDPOINT_MAKE_WAKELOCK, OWN_ENDPOINT, lock, watch)
#define END_LOCK(end) CALL(INVOKE_KERNEL_END_WAKELOCK, SYSTEM(HOST_SLOT_KERNEL), end)
#define SIGNALS (host.buffers[APPLICATION]->signals)

enum { LOCK = 1, WATCH, OTHER_LOCK, OTHER_WATCH, SPARE };

static struct round_answer scan(genpaddr_t base, unsigned pages)
{
    const struct monitor_request request = {.kind = REQUEST_SCAN,
                                            .range = {base, base + pages * SYNTHETIC_UNIT}};
    struct round_answer answer;
    assert_ok(CALL(INVOKE_KERNEL_EXAMINE, SYSTEM(HOST_SLOT_KERNEL), (uint64_t)&request, NO_TICKET,
                   (uint64_t)&answer));
    return answer;
}

TEST(the_gap_that_a_wakelock_leaves_ends_at_its_watch)
{
    genpaddr_t base = cap_next_unique(&host.core);
    assert_ok(MAKE_LOCK(SLOT(LOCK), SLOT(WATCH)));
    assert_ok(MAKE_LOCK(SLOT(OTHER_LOCK), SLOT(OTHER_WATCH)));
    assert_ok(COPY(SLOT(SPARE), SLOT(LOCK)));
    assert_ok(DELETE(SLOT(LOCK)));
    assert_int_equal(scan(base, 4).gap_count, 0);

    assert_ok(DELETE(SLOT(SPARE)));
    struct round_answer answer = scan(base, 4);
    assert_int_equal(answer.gap_count, 1);
    assert_int_equal(SIGNALS, 0);
    assert_ok(END_LOCK(page_run_range(base, answer.gaps[0]).end));
    assert_int_equal(SIGNALS, LMP_SIGNAL_NOTIFY);
    assert_empty(SLOT(WATCH));
    assert_int_equal(identify(SLOT(OTHER_WATCH)).type, ObjType_WakelockWatch);
}

TEST(a_gap_that_ends_elsewhere_tells_nobody)
{
    genpaddr_t base = cap_next_unique(&host.core);
    assert_ok(MAKE_LOCK(SLOT(LOCK), SLOT(WATCH)));
    assert_ok(END_LOCK(base));
    assert_ok(END_LOCK(base + 2 * SYNTHETIC_UNIT));
    assert_int_equal(SIGNALS, 0);
    assert_int_equal(extra_caps(), 2);
}

/* Otherwise a lock made during a round could be reported gone at the round's end. */
TEST(a_name_that_is_not_made_yet_is_in_no_gap)
{
    genpaddr_t base = cap_next_unique(&host.core);
    assert_ok(CALL(SYSCALL_CREATE_ID, SLOT(SPARE), ObjType_ID));
    assert_ok(DELETE(SLOT(SPARE)));
    struct round_answer answer = scan(base, 8);
    assert_int_equal(answer.examined, 8);
    assert_int_equal(answer.gap_count, 1);
    assert_int_equal(answer.gaps[0].end, 1);
}

TEST(a_watch_outlives_its_endpoint)
{
    genpaddr_t base = cap_next_unique(&host.core);
    assert_ok(MAKE_LOCK(SLOT(LOCK), SLOT(WATCH)));
    assert_ok(DELETE(OWN_ENDPOINT));
    assert_ok(END_LOCK(base + SYNTHETIC_UNIT));
    assert_int_equal(SIGNALS, 0);
    assert_empty(SLOT(WATCH));
}

TEST(making_a_wakelock_is_refused_whole)
{
    assert_refused(MAKE_LOCK(RAM, SLOT(WATCH)), SYS_ERR_SLOT_IN_USE);
    assert_refused(MAKE_LOCK(SLOT(LOCK), RAM), SYS_ERR_SLOT_IN_USE);
    assert_refused(MAKE_LOCK(SLOT(LOCK), SLOT(LOCK)), SYS_ERR_SLOT_IN_USE);
    assert_refused(CALL(INVOKE_ENDPOINT_MAKE_WAKELOCK, SYSTEM(HOST_SLOT_ENDPOINT + HOST_MONITOR),
                        SLOT(LOCK), SLOT(WATCH)),
                   SYS_ERR_CAP_RIGHTS);
    host.core.ids_made = BIT(SYNTHETIC_CORE_BITS) / SYNTHETIC_UNIT - SYNTHETIC_FIRST_ID - 1;
    assert_refused(MAKE_LOCK(SLOT(LOCK), SLOT(WATCH)), SYS_ERR_OUT_OF_IDENTIFIERS);
}

TEST(a_watch_cannot_be_copied)
{
    assert_ok(MAKE_LOCK(SLOT(LOCK), SLOT(WATCH)));
    assert_refused(COPY(SLOT(SPARE), SLOT(WATCH)), SYS_ERR_CAP_NOT_COPYABLE);
}

TEST(polling_is_set_only_for_a_core_that_exists)
{
    assert_ok(cap_create_unique(&host.core, &host.work[SPARE], ObjType_Power));
    assert_refused(CALL(INVOKE_POWER_SET_POLLING, SLOT(SPARE), host.core.config.core_count, 1),
                   SYS_ERR_INVALID_ARGUMENT);
    assert_ok(CALL(INVOKE_POWER_SET_POLLING, SLOT(SPARE), 0, 1));
    assert_true(host_machine.polls);
    assert_ok(CALL(INVOKE_POWER_SET_POLLING, SLOT(SPARE), 0, 0));
    assert_false(host_machine.polls);
}
