/* Choosing cases to explore: the named ones, and every few operations from one rich state. */
#include "script.h"
#include "trace.h"

#include <stdio.h>
#include <string.h>

#define RAM_A WORK(0)
#define RAM_B WORK(1)
#define FRAME_F WORK(2)
#define FOREIGN WORK(3)
#define OWNED MOUNTED(0, 0)

// clang-format off
/* A > B > F are spread over three cores. Core 0 keeps a shared dispatcher of A's in a CNode. */
static const struct line rich_state[] = {
    GIVEN(0, MAKE(ROOT(0), 0, RAM(4), RAM_A)), GIVEN(0, MAKE(RAM_A, 0, RAM(2), RAM_B)),
    GIVEN(0, MAKE(RAM_B, 0, FRAME(1), FRAME_F)), GIVEN(0, MAKE(ROOT(1), 0, CNODE, MOUNT(0))),
    GIVEN(0, MAKE(RAM_A, 2, DISPATCHER, OWNED)), GIVEN(0, SEND(OWNED, 1, FOREIGN)),
    GIVEN(0, SEND(RAM_A, 1, RAM_A)), GIVEN(0, MOVE(RAM_B, 1, RAM_B)),
    GIVEN(0, MOVE(FRAME_F, 2, FRAME_F)),
};

static const struct line menu[] = {
    ON(0, 0, ANYHOW, REVOKE(RAM_A)),
    ON(0, 0, ANYHOW, REVOKE(OWNED)),
    ON(0, 0, ANYHOW, DELETE(OWNED)),
    ON(0, 0, ANYHOW, DELETE(MOUNT(0))),
    ON(0, 0, ANYHOW, MAKE(RAM_A, 2, FRAME(2), WORK(4))),
    ON(0, 0, ANYHOW, MOVE(RAM_A, 2, WORK(5))),
    ON(1, 0, ANYHOW, REVOKE(RAM_A)),
    ON(1, 0, ANYHOW, REVOKE(RAM_B)),
    ON(1, 0, ANYHOW, MAKE(RAM_A, 3, TABLE, WORK(4))),
    ON(1, 0, ANYHOW, MAKE(RAM_B, 0, FRAME(2), WORK(5))),
    ON(1, 0, ANYHOW, MOVE(FOREIGN, 0, WORK(6))),
    ON(1, 0, ANYHOW, SEND(RAM_B, 2, WORK(6))),
    ON(2, 0, ANYHOW, DELETE(FRAME_F)),
    ON(2, 0, ANYHOW, TAKE_HOME(FRAME_F)),
    ON(2, 0, ANYHOW, MOVE(FRAME_F, 0, WORK(7))),
    ON(2, 0, ANYHOW, REVOKE(ROOT(0))),
    ON(2, 0, ANYHOW, MAKE(ROOT(0), 2, RAM(1), WORK(4))),
};
// clang-format on

static const struct {
    const char *name;
    unsigned operations;
    bool is_long;
} combinations[] = {{"every-pair", 2, false}, {"every-triple", 3, true}};

static bool matches(const char *name, bool is_long, const char *prefix)
{
    return strncmp(name, prefix, strlen(prefix) + is_long) == 0;
}

static uint64_t explore_combinations(unsigned operations)
{
    uint64_t states = 0;
    for (unsigned chosen = 0; chosen < BIT(ARRAY_LENGTH(menu)); chosen++) {
        if ((unsigned)__builtin_popcount(chosen) != operations)
            continue;
        struct test_case test_case = {0};
        memcpy(test_case.lines, rich_state, sizeof rich_state);
        struct line *line = test_case.lines + ARRAY_LENGTH(rich_state);
        uint8_t application = HOST_MONITOR;
        for (unsigned i = 0; i < ARRAY_LENGTH(menu); i++) {
            if (chosen & BIT(i)) {
                *line = menu[i];
                line++->application = ++application;
            }
        }
        states += explore(&test_case);
    }
    return states;
}

static void print_name(const char *name, bool is_long)
{
    printf("%s%s\n", name, is_long ? " (long)" : "");
}

void cases_list(void)
{
    for (unsigned i = 0; i < named_case_count; i++)
        print_name(named_cases[i].name, named_cases[i].is_long);
    for (unsigned i = 0; i < ARRAY_LENGTH(combinations); i++)
        print_name(combinations[i].name, combinations[i].is_long);
}

bool cases_exist(const char *prefix)
{
    bool found = false;
    for (unsigned i = 0; i < named_case_count; i++)
        found |= matches(named_cases[i].name, named_cases[i].is_long, prefix);
    for (unsigned i = 0; i < ARRAY_LENGTH(combinations); i++)
        found |= matches(combinations[i].name, combinations[i].is_long, prefix);
    return found;
}

static void begin_case(const char *name)
{
    snprintf(trace->replay, sizeof trace->replay, "explore %s", name);
}

static uint64_t end_case(const char *name, uint64_t states)
{
    printf("%-56s %9lu states\n", name, states);
    fflush(stdout);
    return states;
}

void cases_explore(const char *prefix)
{
    uint64_t states = 0;
    for (unsigned i = 0; i < named_case_count; i++) {
        if (matches(named_cases[i].name, named_cases[i].is_long, prefix)) {
            begin_case(named_cases[i].name);
            states += end_case(named_cases[i].name, explore(&named_cases[i]));
        }
    }
    for (unsigned i = 0; i < ARRAY_LENGTH(combinations); i++) {
        if (matches(combinations[i].name, combinations[i].is_long, prefix)) {
            begin_case(combinations[i].name);
            states +=
                end_case(combinations[i].name, explore_combinations(combinations[i].operations));
        }
    }
    end_case("in all", states);
}
