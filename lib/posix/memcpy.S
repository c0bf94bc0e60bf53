/* memcpy. newlib's own stores past the cache from 256 bytes on, so that whoever reads the copy next
 * waits for memory. Short copies here move both ends, which may overlap, instead of looping. */

/* From here on a string instruction makes up for its start-up time. */
#define STRING_BYTES 512

    .text
    .weak memcpy
    .type memcpy, @function
memcpy:
    .cfi_startproc
    mov %rdi, %rax
    cmp $16, %rdx
    jb .Lbelow_16
    movups -16(%rsi, %rdx), %xmm0
    movups %xmm0, -16(%rdi, %rdx)
    cmp $STRING_BYTES, %rdx
    jae .Lstring
    test $16, %dl
    jz .Lpairs
    movups (%rsi), %xmm0
    movups %xmm0, (%rdi)
    add $16, %rsi
    add $16, %rdi
.Lpairs:
    and $-32, %edx
    jz .Ldone
    xor %ecx, %ecx
1:  movups (%rsi, %rcx), %xmm0
    movups 16(%rsi, %rcx), %xmm1
    movups %xmm0, (%rdi, %rcx)
    movups %xmm1, 16(%rdi, %rcx)
    add $32, %ecx
    cmp %edx, %ecx
    jb 1b
.Ldone:
    ret

.Lstring:
    mov %rdx, %rcx
    shr $3, %rcx
    rep movsq
    ret

.Lbelow_16:
    cmp $4, %edx
    jb .Lbelow_4
    cmp $8, %edx
    jb .Lbelow_8
    mov (%rsi), %rcx
    mov -8(%rsi, %rdx), %rsi
    mov %rcx, (%rdi)
    mov %rsi, -8(%rdi, %rdx)
    ret
.Lbelow_8:
    mov (%rsi), %ecx
    mov -4(%rsi, %rdx), %esi
    mov %ecx, (%rdi)
    mov %esi, -4(%rdi, %rdx)
    ret
.Lbelow_4:
    sub $1, %edx
    jb .Ldone
    movzbl (%rsi), %ecx
    mov %cl, (%rdi)
    jz .Ldone
    movzwl -1(%rsi, %rdx), %ecx
    mov %cx, -1(%rdi, %rdx)
    ret
    .cfi_endproc
    .size memcpy, . - memcpy
