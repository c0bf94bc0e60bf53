/* Revocation with sharers: each worker lends a frame to the next two, which map and read it, and
 * revokes it. A second thread is the borrower for the two workers before. */
#include "../harness.h"
#include "portable/load.h"

#include <barrelfish/nameservice_client.h>
#include <if/borrower_defs.h>

struct loan {
    struct capref frame;
    uint64_t *words; /* NULL if there is none */
};

static struct waitset waitset;
static struct borrower_binding *borrowers[BORROWERS];

static errval_t serve_check(struct borrower_binding *b)
{
    struct loan *loan = b->st;
    struct capability left;
    if (loan->words) {
        VERIFY(err_no(cap_direct_identify(loan->frame, &left)) == SYS_ERR_CAP_NOT_FOUND);
        MUST(vspace_unmap(loan->words));
        MUST(slot_free(loan->frame));
        loan->words = NULL;
    }
    return SYS_ERR_OK;
}

static errval_t serve_borrow(struct borrower_binding *b, struct capref lent, uint64_t *word)
{
    struct loan *loan = b->st;
    MUST(serve_check(b));
    loan->frame = lent;
    MUST(vspace_map_one_frame((void **)&loan->words, LOAN_BYTES, lent, NULL, NULL));
    *word = loan->words[0];
    return SYS_ERR_OK;
}

static void dismiss(struct borrower_binding *b, errval_t err)
{
    (void)err;
    b->control(b, IDC_CONTROL_TEARDOWN);
}

static errval_t admit(void *st, struct borrower_binding *b)
{
    (void)st;
    b->st = calloc(1, sizeof(struct loan));
    b->rpc_rx_vtbl = (struct borrower_rpc_rx_vtbl){serve_borrow, serve_check};
    b->error_handler = dismiss;
    return b->st ? SYS_ERR_OK : LIB_ERR_MALLOC_FAIL;
}

struct name {
    char text[RESULT_NAME_BYTES];
};

static struct name name_of(unsigned worker)
{
    struct name name;
    snprintf(name.text, sizeof name.text, "borrower.%ld.%u", crowd_id(), worker);
    return name;
}

static void publish(void *st, errval_t err, iref_t iref)
{
    (void)st;
    MUST(err);
    MUST(nameservice_register(name_of(worker_number()).text, iref));
}

static int be_borrower(void *unused)
{
    (void)unused;
    waitset_init(&waitset);
    MUST(borrower_export(NULL, publish, admit, &waitset, IDC_EXPORT_FLAGS_DEFAULT));
    for (;;)
        MUST(event_dispatch(&waitset));
    return 0;
}

static void find_borrowers(void)
{
    VERIFY(thread_create(be_borrower, NULL));
    for (unsigned i = 0; i < BORROWERS; i++) {
        iref_t iref;
        MUST(nameservice_blocking_lookup(name_of(worker_after(1 + i)).text, &iref));
        MUST(borrower_bind_blocking(iref, NULL, &borrowers[i]));
    }
}

static void lend_and_revoke(void)
{
    for (uint64_t loan = 1; loan <= LOANS; loan++) {
        struct capref frame;
        uint64_t *words;
        MUST(frame_alloc(&frame, LOAN_BYTES, NULL));
        MUST(vspace_map_one_frame((void **)&words, LOAN_BYTES, frame, NULL, NULL));
        words[0] = loan;
        for (unsigned i = 0; i < BORROWERS; i++) {
            uint64_t seen = 0;
            MUST(borrowers[i]->rpc_tx_vtbl.borrow(borrowers[i], frame, &seen));
            VERIFY(seen == loan);
        }
        MUST(vspace_unmap(words));
        MUST(cap_revoke(frame));
        MUST(cap_destroy(frame));
    }
}

static void check_last_loans(void)
{
    for (unsigned i = 0; i < BORROWERS; i++)
        MUST(borrowers[i]->rpc_tx_vtbl.check(borrowers[i]));
}

const struct load revoke_load = {find_borrowers, lend_and_revoke, check_last_loans,
                                 .least_workers = LENDERS_MIN};
