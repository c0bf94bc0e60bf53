/* Linux's nearest to revocation with sharers. A loan is a memfd that is passed over a socket.
 * Truncating it takes its pages out of the borrowers' tables. A thread for each lender is its
 * borrower. */
#include "memory.h"

#include "../scaling/portable/load.h"
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#define CONNECT_AGAIN_US 1000

static int listener, borrowers[BORROWERS];

struct parcel {
    struct msghdr header;
    struct iovec data;
    char byte;
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))];
};

static struct cmsghdr *prepare_parcel(struct parcel *parcel)
{
    *parcel = (struct parcel){
        .header = {.msg_iov = &parcel->data,
                   .msg_iovlen = 1,
                   .msg_control = parcel->control,
                   .msg_controllen = sizeof parcel->control},
        .data = {&parcel->byte, 1},
    };
    return (struct cmsghdr *)parcel->control;
}

static uint64_t *map_loan(int file)
{
    uint64_t *words = mmap(NULL, LOAN_BYTES, READ_WRITE, MAP_SHARED, file, 0);
    CHECK(words != MAP_FAILED);
    return words;
}

/* A message without a file only asks for the check that the last loan has gone. */
static void *be_borrower(void *unused)
{
    const int lender = accept(listener, NULL, NULL);
    uint64_t *words = NULL;
    for (int file = -1;;) {
        struct parcel parcel;
        struct stat status;
        const struct cmsghdr *control = prepare_parcel(&parcel);
        if (recvmsg(lender, &parcel.header, 0) != 1)
            return unused;
        if (words) {
            CHECK(fstat(file, &status) == 0 && status.st_blocks == 0);
            CHECK(munmap(words, LOAN_BYTES) == 0 && close(file) == 0);
            words = NULL;
        }
        if (parcel.header.msg_controllen > 0) {
            memcpy(&file, CMSG_DATA(control), sizeof file);
            words = map_loan(file);
        }
        const uint64_t word = words ? words[0] : 0;
        CHECK(write(lender, &word, sizeof word) == sizeof word);
    }
}

static struct sockaddr_un address_of(unsigned worker)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "../%u/borrower", worker);
    return address;
}

static void find_borrowers(void)
{
    struct sockaddr_un address = address_of(worker_number());
    listener = socket(AF_UNIX, SOCK_SEQPACKET, 0);
    CHECK(bind(listener, &address, sizeof address) == 0 && listen(listener, BORROWERS) == 0);
    for (unsigned i = 0; i < BORROWERS; i++) {
        pthread_t thread;
        CHECK(pthread_create(&thread, NULL, be_borrower, NULL) == 0);
        address = address_of(worker_after(1 + i));
        borrowers[i] = socket(AF_UNIX, SOCK_SEQPACKET, 0);
        while (connect(borrowers[i], &address, sizeof address) != 0) {
            CHECK(errno == ENOENT || errno == ECONNREFUSED); /* it has yet to listen */
            usleep(CONNECT_AGAIN_US);
        }
    }
}

static void expect_answer(int borrower, uint64_t expected)
{
    uint64_t seen;
    CHECK(read(borrower, &seen, sizeof seen) == sizeof seen && seen == expected);
}

static void lend_and_revoke(void)
{
    for (uint64_t loan = 1; loan <= LOANS; loan++) {
        const int file = memfd_create("loan", 0);
        CHECK(fallocate(file, 0, 0, LOAN_BYTES) == 0);
        uint64_t *words = map_loan(file);
        words[0] = loan;
        struct parcel parcel;
        struct cmsghdr *control = prepare_parcel(&parcel);
        *control = (struct cmsghdr){
            .cmsg_len = CMSG_LEN(sizeof file), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
        memcpy(CMSG_DATA(control), &file, sizeof file);
        for (unsigned i = 0; i < BORROWERS; i++) {
            CHECK(sendmsg(borrowers[i], &parcel.header, 0) == 1);
            expect_answer(borrowers[i], loan);
        }
        CHECK(munmap(words, LOAN_BYTES) == 0 && ftruncate(file, 0) == 0 && close(file) == 0);
    }
}

static void check_last_loans(void)
{
    for (unsigned i = 0; i < BORROWERS; i++) {
        CHECK(write(borrowers[i], "", 1) == 1);
        expect_answer(borrowers[i], 0);
    }
}

const struct load revoke_load = {find_borrowers, lend_and_revoke, check_last_loans,
                                 .least_workers = LENDERS_MIN};
