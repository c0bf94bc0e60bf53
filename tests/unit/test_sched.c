/* Shares of a core. A neighbour always computes, and the others try to get more than theirs. */
#include "fixture.h"
#include "ipc/signal.h"
#include "sched/sched.h"

#include <string.h>

#define TURN (host.core.config.turn_ticks)
#define TICKS (100 * TURN)

enum { NEIGHBOUR = 1, RIVAL, ACCOMPLICE };

/* What a scenario's dispatchers do in one tick of the clock. */
typedef void behaviour(unsigned domain);

static uint64_t ran[HOST_DOMAINS], longest_wait;

static void wake(unsigned domain)
{
    const struct slot *endpoint = &host.system[HOST_SLOT_ENDPOINT + domain];
    signal_from_afar(&host.core, endpoint_name(endpoint->base, endpoint->endpoint.serial));
}

static void sleep_for(uint64_t ticks)
{
    caller->shared->pending = 0;
    assert_ok(CALL(SYSCALL_SET_WAKEUP, ticks ? host_machine.now + ticks : 0));
    assert_ok(CALL(SYSCALL_WAIT, 0));
}

/* Every `wake_period` ticks, unless that is 0, another core wakes the rival. */
static void play(behaviour *act, uint64_t wake_period)
{
    struct sched *sched = &host.core.sched;
    memset(ran, 0, sizeof ran);
    longest_wait = 0;
    sched->current = NULL;
    for (unsigned domain = 0; domain < HOST_DOMAINS; domain++)
        host.domains[domain]->blocked = true;
    sched_wake(&host.core, host.domains[NEIGHBOUR]);
    sched_wake(&host.core, host.domains[RIVAL]);
    for (host_machine.now = 1; host_machine.now <= TICKS;) {
        caller = sched_pick(&host.core);
        unsigned domain = 0;
        while (host.domains[domain] != caller)
            domain++;
        ran[domain]++;
        host_machine.now++;
        if (domain != NEIGHBOUR)
            act(domain);
        if (sched->attention)
            sched_pick(&host.core);
        if (sched->timer <= host_machine.now)
            sched_timer(&host.core);
        if (wake_period != 0 && host_machine.now % wake_period == 0)
            wake(RIVAL);
    }
}

static void assert_neighbour_got(unsigned percent)
{
    assert_in_range(100 * ran[NEIGHBOUR] / TICKS, percent - 2, percent + 2);
}

static void compute(unsigned domain)
{
    (void)domain;
}

static void compute_with_a_timer(unsigned domain)
{
    if (host.domains[domain]->wakeup == 0)
        assert_ok(CALL(SYSCALL_SET_WAKEUP, host_machine.now + 20));
}

static void nap_just_before_the_turn_ends(unsigned domain)
{
    if (ran[domain] % (TURN - 1) == 0)
        sleep_for(1);
}

static void have_an_accomplice_compute(unsigned domain)
{
    if (domain == ACCOMPLICE)
        return;
    sched_wake(&host.core, host.domains[ACCOMPLICE]);
    sched_switch_to(&host.core, host.domains[ACCOMPLICE]);
    sleep_for(20);
}

static void answer_and_sleep(unsigned domain)
{
    (void)domain;
    uint64_t waited = host_machine.now % 50;
    longest_wait = waited > longest_wait && ran[RIVAL] > 1 ? waited : longest_wait;
    sleep_for(0);
}

TEST(a_fast_timer_gains_nothing)
{
    play(compute_with_a_timer, 0);
    assert_neighbour_got(50);
}

TEST(being_woken_by_another_core_gains_nothing)
{
    play(compute, 20);
    assert_neighbour_got(50);
}

TEST(napping_gains_nothing)
{
    play(nap_just_before_the_turn_ends, 0);
    assert_neighbour_got(50);
}

TEST(handing_each_waking_on_gains_one_turn_at_most)
{
    play(have_an_accomplice_compute, 0);
    assert_true(100 * ran[NEIGHBOUR] / TICKS >= 32);
}

TEST(a_modest_server_is_never_kept_waiting)
{
    play(answer_and_sleep, 50);
    assert_in_range(ran[RIVAL], TICKS / 50 - TURN / 50, TICKS / 50);
    assert_int_equal(longest_wait, 1);
}

static void bring_in_an_accomplice(unsigned domain)
{
    if (domain == RIVAL)
        sched_wake(&host.core, host.domains[ACCOMPLICE]);
}

TEST(applications_share_one_turn_beside_a_busy_server)
{
    assert_true(sched_add_server(&host.core, host.domains[RIVAL]));
    play(bring_in_an_accomplice, 0);
    assert_in_range(100 * ran[RIVAL] / TICKS, 48, 52);
    assert_neighbour_got(25);
}

TEST(processor_time_is_the_time_that_each_ran)
{
    play(nap_just_before_the_turn_ends, 0);
    caller = sched_pick(&host.core);
    assert_ok(CALL(SYSCALL_PROCESSOR_TICKS, 0));
    assert_int_equal(last_value, caller->shared->processor_ticks);
    for (unsigned domain = 0; domain < HOST_DOMAINS; domain++)
        assert_int_equal(host.domains[domain]->shared->processor_ticks, ran[domain]);
}
