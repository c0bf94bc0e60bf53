/* The command line, the rounds, and the records around the results. */
#include "suite.h"

#include "identify.h"
#include "screen.h"
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define QUICK_ROUNDS 3
#define LEAST_ROUNDS 7
#define MOST_ROUNDS 63
#define AGREEMENT_PERCENT 2
#define PLAN_LINE_BYTES 80
#define PAUSE_SECONDS_MAX 3600
#define USAGE_STATUS 2

static struct benchmark *benchmarks;

static struct {
    bool lists, frames, shows_table, includes_programs, goes_away;
    enum size size;
    struct crowd_options crowds;
    unsigned pause_seconds;
    const struct benchmark **plan;
    size_t planned;
} wish;

/* The samples of one result, from the rounds so far. */
struct pool {
    struct result result;
    uint64_t *values;
    size_t count;
    uint64_t least_median, most_median; /* of a round */
    struct event_counts events;
};

static struct round current;
static struct pool *pools;
static size_t pool_count;
static struct result *results;
static size_t result_count;

static void *resized(void *array, size_t count, size_t each)
{
    array = realloc(array, count * each);
    if (array == NULL) {
        puts("there is no memory left for the results");
        exit(EXIT_FAILURE);
    }
    return array;
}

/* Programs go last, as they take longest. */
void suite_add(struct benchmark *benchmark)
{
    struct benchmark **place = &benchmarks;
    while (*place && (benchmark->program || !(*place)->program))
        place = &(*place)->next;
    benchmark->next = *place;
    *place = benchmark;
}

const struct benchmark *suite_find(const char *name)
{
    const struct benchmark *each = benchmarks;
    while (each && strcmp(each->name, name) != 0)
        each = each->next;
    return each;
}

static struct pool *pool_for(const char *name, const char *unit)
{
    for (struct pool *pool = pools; pool < pools + pool_count; pool++) {
        if (strcmp(pool->result.name, name) == 0 && strcmp(pool->result.unit, unit) == 0)
            return pool;
    }
    pools = resized(pools, pool_count + 1, sizeof *pools);
    struct pool *pool = &pools[pool_count++];
    *pool = (struct pool){.result.benchmark = current.benchmark->name, .least_median = UINT64_MAX};
    snprintf(pool->result.name, sizeof pool->result.name, "%s", name);
    snprintf(pool->result.unit, sizeof pool->result.unit, "%s", unit);
    return pool;
}

void suite_take_samples(const char *name, const struct samples *samples, const char *unit)
{
    struct pool *pool = pool_for(name, unit);
    pool->values = resized(pool->values, pool->count + samples->count, sizeof *pool->values);
    memcpy(pool->values + pool->count, samples->values, samples->count * sizeof *pool->values);
    events_add(&pool->events, pool->count, &samples->events);
    pool->count += samples->count;
    uint64_t median = samples->values[samples->count / 2];
    pool->least_median = median < pool->least_median ? median : pool->least_median;
    pool->most_median = median > pool->most_median ? median : pool->most_median;
}

void suite_take_note(const char *text)
{
    if (current.number > 0)
        return;
    if (wish.frames)
        log_record("note %s %s", current.benchmark->name, text);
    else
        printf("%s: %s\n", current.benchmark->name, text);
}

/* A cost that depends on the layout needs many more of them than one that does not. */
static bool wants_round(unsigned number)
{
    if (pool_count == 0 || current.benchmark->traits & ONE_ROUND)
        return false;
    if (wish.size == SIZE_QUICK)
        return number < QUICK_ROUNDS;
    bool agree = true;
    for (const struct pool *pool = pools; pool < pools + pool_count; pool++) {
        agree &=
            pool->most_median - pool->least_median <= pool->least_median * AGREEMENT_PERCENT / 100;
    }
    return number < (agree ? LEAST_ROUNDS : MOST_ROUNDS);
}

/* What a failed benchmark has handed in is dropped: its last check may cover all of it. */
static bool run_rounds(enum placement placement)
{
    bool has_passed = true;
    current.number = 0;
    do
        has_passed = system_run(&current);
    while (has_passed && wants_round(++current.number));

    for (struct pool *pool = pools; pool < pools + pool_count; pool++) {
        if (has_passed) {
            pool->result.placement = placement;
            pool->result.statistics = summarise(pool->values, pool->count, &pool->events);
            log_result(&pool->result);
            results = resized(results, result_count + 1, sizeof *results);
            results[result_count++] = pool->result;
        }
        free(pool->values);
    }
    pool_count = 0;
    return has_passed;
}

static bool run_placements(void)
{
    bool has_passed = true;
    for (enum placement placement = SIBLING_THREAD; placement < PLACEMENTS; placement++) {
        current.partner = system_partner(placement);
        if (current.partner >= 0) {
            has_passed &= run_rounds(placement);
        } else if (wish.frames) {
            log_record("note %s there is no %s core", current.benchmark->name,
                       placement_names[placement]);
        }
    }
    return has_passed;
}

/* Core 0 has the servers, so any other pays for crossing to them. */
static bool run_away(void)
{
    current.core = system_partner(SAME_SOCKET);
    return current.core < 0 || run_rounds(AWAY);
}

static bool run(const struct benchmark *benchmark)
{
    size_t earlier = result_count;
    current = (struct round){
        .benchmark = benchmark, .partner = 1, .size = wish.size, .crowds = wish.crowds};
    bool has_passed = benchmark->traits & CROSS_CORE ? run_placements() : run_rounds(UNPLACED);
    if (benchmark->traits & ANY_CORE && wish.goes_away)
        has_passed &= run_away();
    if (wish.frames) {
        log_record("done %s %s %zu", benchmark->name, has_passed ? "ok" : "failed",
                   result_count - earlier);
    } else if (!has_passed || result_count == earlier) {
        printf("%s %s\n", benchmark->name, has_passed ? "is left out on this machine" : "failed");
    }
    return has_passed;
}

static void log_heading(void)
{
    static const char *const sizes[SIZES] = {"usual", "quick", "large"};
    log_record("suite %d", LOG_VERSION);
    system_describe();
    log_record("fact cpu %s", processor_name());
    log_record("fact accelerator %s", accelerator_name());
    log_record("fact size %s", sizes[wish.size]);
    for (size_t next = 0; next < wish.planned;) {
        char names[PLAN_LINE_BYTES + RESULT_NAME_BYTES], *end = names;
        while (next < wish.planned && end < names + PLAN_LINE_BYTES)
            end += snprintf(end, RESULT_NAME_BYTES, " %s", wish.plan[next++]->name);
        log_record("plan%s", names);
    }
}

static void plan(const struct benchmark *benchmark)
{
    for (size_t i = 0; i < wish.planned; i++) {
        if (wish.plan[i] == benchmark)
            return;
    }
    wish.plan = resized(wish.plan, wish.planned + 1, sizeof(struct benchmark *));
    wish.plan[wish.planned++] = benchmark;
}

static bool read_pause(const char *text)
{
    char *end;
    unsigned long seconds = text ? strtoul(text, &end, 10) : 0;
    wish.pause_seconds = (unsigned)seconds;
    return seconds >= 1 && seconds <= PAUSE_SECONDS_MAX && *end == '\0';
}

static bool read_command_line(char *argv[])
{
    for (char **word = argv + 1; *word; word++) {
        if (strcmp(*word, "--suite") == 0) {
            wish.frames = wish.shows_table = wish.includes_programs = wish.goes_away = true;
        } else if (strcmp(*word, "--log") == 0) {
            wish.frames = true;
        } else if (strcmp(*word, "--list") == 0) {
            wish.lists = wish.includes_programs = true;
        } else if (strcmp(*word, "--away") == 0) {
            wish.goes_away = true;
        } else if (strcmp(*word, "--quick") == 0) {
            wish.size = SIZE_QUICK;
        } else if (strcmp(*word, "--large") == 0) {
            wish.size = SIZE_LARGE;
        } else if (strcmp(*word, "--pause") == 0 && read_pause(word[1])) {
            word++;
        } else if (strcmp(*word, "--workers") == 0 && word[1]) {
            wish.crowds.workers = *++word;
        } else if (strcmp(*word, "--warm") == 0) {
            wish.crowds.adds_warm_pass = true;
        } else if (**word == '-') {
            printf("usage: %s [--suite | --log | --list] [--quick | --large] [--away] "
                   "[--workers N,...] [--warm] [--pause SECONDS] [NAME...]\n",
                   argv[0]);
            return false;
        } else if (suite_find(*word)) {
            plan(suite_find(*word));
        } else {
            printf("there is no benchmark '%s'; --list names them\n", *word);
            return false;
        }
    }
    return true;
}

int suite_main(int argc, char *argv[])
{
    if (argc < 1 || !read_command_line(argv))
        return USAGE_STATUS;
    bool wants_all = wish.planned == 0;
    for (struct benchmark *each = benchmarks; each && wants_all; each = each->next) {
        if (!each->program || wish.includes_programs)
            plan(each);
    }
    if (wish.lists) {
        for (size_t i = 0; i < wish.planned; i++)
            puts(wish.plan[i]->name);
        return EXIT_SUCCESS;
    }

    if (wish.frames)
        log_heading();
    size_t failures = 0;
    for (size_t i = 0; i < wish.planned; i++)
        failures += !run(wish.plan[i]);
    if (wish.frames)
        log_record("end %zu", wish.planned);
    if (wish.shows_table) {
        screen_show_all(results, result_count, wish.pause_seconds);
        screen_show_summary(results, result_count);
        printf("%zu benchmarks, %zu failed\n", wish.planned, failures);
    }
    return failures ? EXIT_FAILURE : EXIT_SUCCESS;
}
