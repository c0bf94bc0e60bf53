/* Only writers with an unfinished line have a record here. */
#include "lines.h"

#include "input.h"
#include "output.h"

#include <barrelfish/deferred.h>
#include <driftfish/binding.h>
#include <sys/queue.h>

#define SILENCE_US 1000000
#define HELD_BYTES_MAX (64UL * 1024)
#define FIXED_LINES 16
#define FIXED_LINE_BYTES 4096

/* No dispatcher has these addresses. */
#define NOBODY 1
#define A_FORGOTTEN_WRITER 2

struct line {
    LIST_ENTRY(line) link;
    genpaddr_t writer;
    void *payer; /* NULL for a fixed line */
    char *text;
    size_t bytes, room; /* a fixed line is free while it has no bytes */
    struct deferred_event silence;
    uint64_t delays_seen; /* when that was set */
};

static struct {
    struct line line;
    char text[FIXED_LINE_BYTES];
} fixed_lines[FIXED_LINES];

static LIST_HEAD(, line) held;
static uint64_t delays;
static genpaddr_t row_owner = NOBODY; /* who printed part of the output's current line */

void lines_print(genpaddr_t writer, const char *text, size_t length)
{
    if (length == 0)
        return;
    output_lock();
    if (row_owner != NOBODY && row_owner != writer)
        output_write("\n", 1);
    output_write(text, length);
    row_owner = text[length - 1] == '\n' ? NOBODY : writer;
    output_unlock();
}

void console_echo(const char *text, size_t length)
{
    output_lock();
    output_write(text, length);
    if (text[length - 1] == '\n')
        row_owner = NOBODY;
    output_unlock();
}

static struct line *find_line(genpaddr_t writer)
{
    struct line *line = LIST_FIRST(&held);
    while (line && line->writer != writer)
        line = LIST_NEXT(line, link);
    return line;
}

static void release(struct line *line)
{
    deferred_event_cancel(&line->silence);
    LIST_REMOVE(line, link);
    line->bytes = 0;
    if (line->payer)
        flounder_free(line->payer, line, sizeof *line + line->room);
}

static void print_held(struct line *line)
{
    lines_print(line->writer, line->text, line->bytes);
    release(line);
}

static void end_silence(void *arg);

static void time_silence(struct line *line)
{
    line->delays_seen = delays;
    deferred_event_cancel(&line->silence);
    deferred_event_register(&line->silence, get_default_waitset(), SILENCE_US,
                            MKCLOSURE(end_silence, line));
}

static void end_silence(void *arg)
{
    struct line *line = arg;
    if (line->delays_seen == delays)
        print_held(line);
    else
        time_silence(line);
}

void lines_note_delay(void)
{
    delays++;
}

/* An empty line with room for that many bytes, or NULL. */
static struct line *make_line(void *payer, size_t bytes)
{
    struct line *line;
    size_t room = BIT(log2ceil(bytes));
    if (payer && bytes <= HELD_BYTES_MAX &&
        err_is_ok(flounder_alloc(payer, sizeof *line + room, (void **)&line))) {
        *line = (struct line){.payer = payer, .text = (char *)(line + 1), .room = room};
        return line;
    }
    for (unsigned i = 0; i < FIXED_LINES && bytes <= FIXED_LINE_BYTES; i++) {
        line = &fixed_lines[i].line;
        if (line->bytes == 0) {
            *line = (struct line){.text = fixed_lines[i].text, .room = FIXED_LINE_BYTES};
            return line;
        }
    }
    return NULL;
}

static void append(struct line *line, const char *text, size_t length)
{
    memcpy(line->text + line->bytes, text, length);
    line->bytes += length;
}

/* The writer's line, made or moved so that it has room for more; or NULL, with nothing changed. */
static struct line *line_with_room(genpaddr_t writer, void *payer, size_t more)
{
    struct line *old = find_line(writer);
    size_t bytes = (old ? old->bytes : 0) + more;
    if (old && bytes <= old->room)
        return old;
    struct line *line = make_line(payer, bytes);
    if (line == NULL)
        return NULL;
    line->writer = writer;
    deferred_event_init(&line->silence);
    LIST_INSERT_HEAD(&held, line, link);
    if (old) {
        append(line, old->text, old->bytes);
        release(old);
    }
    return line;
}

static void hold(genpaddr_t writer, void *payer, const char *text, size_t length)
{
    struct line *line = line_with_room(writer, payer, length);
    if (line == NULL) {
        lines_flush(writer);
        lines_print(writer, text, length);
        return;
    }
    append(line, text, length);
    time_silence(line);
}

void lines_write(genpaddr_t writer, void *payer, const char *text, size_t length)
{
    size_t whole_lines = length;
    while (whole_lines > 0 && text[whole_lines - 1] != '\n')
        whole_lines--;
    if (whole_lines > 0) {
        lines_flush(writer);
        lines_print(writer, text, whole_lines);
    }
    if (whole_lines < length)
        hold(writer, payer, text + whole_lines, length - whole_lines);
}

void lines_flush(genpaddr_t writer)
{
    struct line *line = find_line(writer);
    if (line)
        print_held(line);
}

void lines_flush_all(void)
{
    for (struct line *next, *line = LIST_FIRST(&held); line; line = next) {
        next = LIST_NEXT(line, link);
        print_held(line);
    }
}

void lines_forget(genpaddr_t writer)
{
    lines_flush(writer);
    output_lock();
    if (row_owner == writer)
        row_owner = A_FORGOTTEN_WRITER;
    output_unlock();
}
