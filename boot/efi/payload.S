/* What the EFI application carries. tools/driftfish/efi.py writes these files. */
    .macro file name, alignment
    .balign \alignment
    .globl \name, \name\()_end
    .hidden \name, \name\()_end
\name:
    .incbin "\name"
\name\()_end:
    .endm

    .data
    file payload, 8
    file payload_entries, 1
    file payload_menu, 2
    file payload_kernel, 8
    file payload_archive, 4096 /* it is used where it lies */

    .section .note.GNU-stack, "", @progbits
