/* Aggregates, against plain strings. */
#include "pair.h"

#define PIECE_MAX 24
#define TEXT_MAX 8192

static bool reads_as(const struct bulk_aggregate *aggregate, const char *text, size_t length)
{
    static char gathered[TEXT_MAX];
    CHECK_OK(bulk_aggregate_read(aggregate, 0, gathered, aggregate->length));
    return aggregate->length == length && memcmp(gathered, text, length) == 0;
}

static void rotate(char *text, size_t length, size_t by)
{
    static char front[TEXT_MAX];
    memcpy(front, text, by);
    memmove(text, text + by, length - by);
    memcpy(text + length - by, front, by);
}

void aggregates_are_edited_like_strings(void)
{
    static char text[TEXT_MAX];
    static uint64_t seed = 1;
    struct bulk_aggregate aggregate = {0}, back = {0};
    size_t length = 0;
    open_pair(3);
    for (size_t i = 0; i < 3 * BASE_PAGE_SIZE; i++)
        ((char *)allocator.pool->base_address)[i] = (char)random_below(&seed, 256);

    for (unsigned step = 0; step < 200; step++) {
        struct bulk_buffer *buffer = allocator.pool->buffers[random_below(&seed, 3)];
        size_t offset = random_below(&seed, 4000), bytes = random_below(&seed, PIECE_MAX);
        size_t cut = random_below(&seed, length + 1);
        unsigned kind = random_below(&seed, 4);
        if (kind < 2) {
            CHECK_OK((kind ? bulk_aggregate_prepend : bulk_aggregate_append)(&aggregate, buffer,
                                                                             offset, bytes));
            memcpy(text + length, (char *)buffer->address + offset, bytes);
            length += bytes;
            rotate(text, length, kind ? length - bytes : 0);
        } else if (kind == 2) {
            CHECK_OK(bulk_aggregate_split(&aggregate, cut, &back));
            CHECK(reads_as(&aggregate, text, cut) && reads_as(&back, text + cut, length - cut));
            CHECK_OK(bulk_aggregate_join(&back, &aggregate));
            CHECK_OK(bulk_aggregate_join(&aggregate, &back));
            rotate(text, length, cut);
        } else {
            size_t front = MIN(bytes, cut), end = MIN(bytes / 2, length - front);
            CHECK_OK(bulk_aggregate_trim(&aggregate, front, end));
            length -= front + end;
            memmove(text, text + front, length);
        }
        CHECK_ERROR(bulk_aggregate_split(&aggregate, length + 1, &back),
                    BULK_TRANSFER_BUFFER_RANGE);
        CHECK_ERROR(bulk_aggregate_trim(&aggregate, length, 1), BULK_TRANSFER_BUFFER_RANGE);
        CHECK_ERROR(bulk_aggregate_append(&aggregate, buffer, 4096, 1), BULK_TRANSFER_BUFFER_RANGE);
        CHECK(reads_as(&aggregate, text, length));
    }
    bulk_aggregate_clear(&aggregate);
    close_pair();
}

static struct bulk_aggregate received;
static unsigned units, copied_units;

static void keep(struct bulk_channel *channel, struct bulk_aggregate *aggregate, bool is_copy,
                 void *meta)
{
    CHECK(channel == RX && *(uint64_t *)meta == 7);
    bulk_aggregate_clear(&received);
    CHECK_OK(bulk_aggregate_join(&received, aggregate));
    units++;
    copied_units += is_copy;
}

void an_aggregate_arrives_as_one_unit(void)
{
    struct bulk_allocator headers;
    struct bulk_aggregate packet = {0};
    uint64_t tag = 7;
    units = copied_units = 0;
    open_pair(1);
    CHECK_OK(bulk_alloc_init(&headers, 1, 2 * BASE_PAGE_SIZE, NULL));
    CHECK_OK(COMPLETE(bulk_channel_assign_pool, TX, headers.pool));
    struct bulk_buffer *body = allocator.pool->buffers[0], *frame = headers.pool->buffers[0];
    snprintf(body->address, BASE_PAGE_SIZE, "..body..");
    snprintf(frame->address, BASE_PAGE_SIZE, "<>");
    CHECK_OK(bulk_aggregate_append(&packet, body, 2, 4));
    CHECK_OK(bulk_aggregate_prepend(&packet, frame, 0, 1));
    CHECK_OK(bulk_aggregate_append(&packet, frame, 1, 1));

    /* Without the callback the buffers arrive singly. */
    CHECK_OK(COMPLETE(bulk_channel_move_aggregate, TX, &packet, NULL));
    CHECK(receiver.moves == 2 && body->valid_offset == 2 && body->valid_length == 4);
    CHECK_OK(bulk_channel_on_aggregate(RX, keep));
    CHECK_OK(COMPLETE(bulk_channel_move_aggregate, TX, &packet, &tag));
    CHECK(units == 1 && receiver.moves == 2 && reads_as(&received, "<body>", 6));
    CHECK_OK(COMPLETE(bulk_channel_pass_aggregate, RX, &received, NULL));
    CHECK(sender.passes == 2);

    CHECK_OK(COMPLETE(bulk_channel_copy_aggregate, TX, &packet, &tag));
    CHECK(units == 2 && copied_units == 1 && reads_as(&received, "<body>", 6));
    CHECK(is_in(body, BULK_BUFFER_RO_OWNED) && is_in(frame, BULK_BUFFER_RO_OWNED));
    CHECK_OK(COMPLETE(bulk_channel_release_aggregate, RX, &received));
    CHECK(sender.releases == 2 && is_in(frame, BULK_BUFFER_READ_WRITE));

    if (trust == BULK_TRUST_NONE) {
        struct outcome outcome = {0};
        CHECK_OK(
            bulk_channel_copy_aggregate(TX, &packet, &tag, MK_BULK_CONT(note_outcome, &outcome)));
        CHECK_OK(bulk_buffer_recall(body));
        AWAIT(outcome.runs == 1 && frame->state == BULK_BUFFER_READ_WRITE);
        CHECK(outcome.err == BULK_TRANSFER_BUFFER_RECALLED && units == 2);
    }
    bulk_aggregate_clear(&packet);
    close_pair();
    CHECK_OK(bulk_alloc_free(&headers));
}

void a_bad_aggregate_sends_nothing(void)
{
    struct bulk_aggregate packet = {0};
    open_pair(2);
    struct bulk_buffer *first = allocator.pool->buffers[0], *lent = allocator.pool->buffers[1];
    CHECK_ERROR(bulk_channel_move_aggregate(TX, &packet, NULL, BULK_CONT_NOP),
                BULK_TRANSFER_AGGREGATE_SIZE);
    CHECK_OK(bulk_aggregate_append(&packet, first, 0, 1));
    CHECK_OK(bulk_aggregate_append(&packet, lent, 0, 1));
    CHECK_OK(COMPLETE(bulk_channel_copy, TX, lent, NULL));
    CHECK_ERROR(bulk_channel_move_aggregate(TX, &packet, NULL, BULK_CONT_NOP),
                BULK_TRANSFER_BUFFER_HAS_COPIES);
    while (packet.count <= BULK_AGGREGATE_SEGMENTS_MAX)
        CHECK_OK(bulk_aggregate_append(&packet, first, 0, 1));
    CHECK_ERROR(bulk_channel_copy_aggregate(TX, &packet, NULL, BULK_CONT_NOP),
                BULK_TRANSFER_AGGREGATE_SIZE);
    CHECK(is_in(first, BULK_BUFFER_READ_WRITE));

    CHECK_OK(bulk_aggregate_trim(&packet, 0, 1));
    CHECK_OK(COMPLETE(bulk_channel_copy_aggregate, TX, &packet, NULL));
    CHECK(receiver.copies == 3);
    bulk_aggregate_clear(&packet);
    close_pair();
}
