/* What the self-test checks. Each check runs in a domain of its own, which its first failure ends.
 */
#ifndef SELFTEST_CHECKS_H
#define SELFTEST_CHECKS_H

#include <barrelfish/barrelfish.h>

#define EXPECT(condition, ...)   \
    do {                         \
        if (!(condition)) {      \
            printf(__VA_ARGS__); \
            printf("\n");        \
            exit(EXIT_FAILURE);  \
        }                        \
    } while (0)

#define MUST(call)                                                           \
    do {                                                                     \
        errval_t result_ = (call);                                           \
        EXPECT(err_is_ok(result_), "%s: %s", #call, err_getstring(result_)); \
    } while (0)

/* processors.c */
void check_cores(void);
void check_clocks(void);
void check_coherence(void);
void check_vectors(void);
void check_databases(void);

/* The other half of check_vectors(). */
void hold_vectors(void);

/* memory.c */
void check_nodes(void);
void check_addresses(void);
void check_protection(void);
void check_files(void);

#endif
