/* A program's first instructions, and the note that marks it as built for this system. */
#include <barrelfish_kpi/dispatcher.h>

    .globl _start, libos_dispatcher
    .set libos_dispatcher, DISPATCHER_ADDRESS

    .text
_start:
    xor %ebp, %ebp
    call libos_start_domain

    .section .note.driftfish, "a", @note
    .balign 4
    .long 2f - 1f /* the name's length */
    .long 0       /* no description */
    .long 1       /* the type */
1:  .asciz "Driftfish"
2:  .balign 4

    /* The linker script measures the thread-local variables from here, so this must exist. */
    .section .tdata.first, "awT", @progbits
    .balign 8
    .quad 0
