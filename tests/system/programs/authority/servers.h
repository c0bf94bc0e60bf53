/* The system's servers, as a program that sends them random messages finds them. */
#ifndef AUTHORITY_SERVERS_H
#define AUTHORITY_SERVERS_H

#include "campaign.h"

struct server {
    const struct flounder_interface *interface;
    unsigned service; /* an enum system_service, or 0 if the parent has noted its iref */
    bool is_on_every_core;
};

/* One for each if/sys_*.if, and then one without an interface. */
extern const struct server servers[];

/* In the parent: start those that the system does not. */
void servers_start(void);

/* In the parent: remove all files. */
void servers_tidy_up(void);

iref_t server_iref(const struct server *server);

/* A path, a name or a program that the servers might know. */
const char *servers_pick_string(void);

/* If the server is the file server, fill in the page that it has lent for arguments. */
bool server_lends_page(const struct server *server);
void server_fill_page(void *page);

#endif
