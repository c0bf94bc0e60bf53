/* A home's queue, in which each entry counts the earlier ones that overlap it. */
#include "capops/roles.h"

void queue_link(struct home *home, struct queued *entry)
{
    entry->next = NULL;
    entry->prev = home->last;
    entry->pages = request_pages(&entry->message.request);
    entry->blockers = 0;
    entry->running = false;
    for (const struct queued *earlier = home->first; earlier; earlier = earlier->next)
        entry->blockers += ranges_overlap(earlier->pages, entry->pages);
    *(home->last ? &home->last->next : &home->first) = entry;
    home->last = entry;
}

struct queued *queue_unlink(struct home *home, struct queued *entry)
{
    struct queued *next = entry->next;
    for (struct queued *later = next; later; later = later->next)
        later->blockers -= ranges_overlap(later->pages, entry->pages);
    *(entry->prev ? &entry->prev->next : &home->first) = next;
    *(next ? &next->prev : &home->last) = entry->prev;
    return next;
}

struct queued *queue_add(struct home *home, const struct message *request)
{
    struct queued *entry = home->free;
    if (entry)
        home->free = entry->next;
    else
        entry = home->unused++;
    entry->message = *request;
    entry->is_contested = false;
    queue_link(home, entry);
    return entry;
}

struct queued *queue_remove(struct home *home, struct queued *entry)
{
    struct queued *next = queue_unlink(home, entry);
    entry->next = home->free;
    home->free = entry;
    return next;
}
