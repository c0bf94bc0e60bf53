/* The host's folders: what `driftfish run --files` brings in, and what --output takes back. */
#ifndef INIT_FOLDERS_H
#define INIT_FOLDERS_H

#include <stdbool.h>

/* Each does nothing unless the boot archive asks for it, and prints the reason if it fails. */
bool folders_import(void);
bool folders_export(void);

#endif
